// Lets threads that have used CUDA end one at a time.
//
// Driver 580 can deadlock in its own thread-exit handler when several threads that used their
// per-thread stream end at once. It does so without the recorder too, but far more often with it:
// threads that waited at the gate together end together.
#pragma once

#include <limits.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <mutex>

namespace regwise {

// A thread's C++ destructors run first, then its key destructors, the driver's among them, in
// rounds for as long as any key is set again. So the turn is taken in the one, and passed on in
// the last round of the other.
class Turn {
 public:
  ~Turn() {
    static const pthread_key_t& key = key_ = make_key();
    bool is_main = syscall(SYS_gettid) == getpid();  // it runs no key destructors
    if (!is_main && take()) pthread_setspecific(key, reinterpret_cast<void*>(1));
  }

 private:
  // Gives up only if no thread has ended for a long time: one may be waiting for this one.
  static bool take() {
    for (unsigned seen = ended_; !turn_.try_lock_for(std::chrono::seconds(10)); seen = ended_)
      if (seen == ended_) return false;
    return true;
  }

  static void end_round(void* value) {
    auto round = reinterpret_cast<uintptr_t>(value);
    if (round < PTHREAD_DESTRUCTOR_ITERATIONS) {
      pthread_setspecific(key_, reinterpret_cast<void*>(round + 1));
    } else {
      ++ended_;
      turn_.unlock();
    }
  }

  static pthread_key_t make_key() {
    pthread_key_t key;
    pthread_key_create(&key, end_round);
    return key;
  }

  static inline pthread_key_t key_;
  static inline std::timed_mutex turn_;
  static inline std::atomic<unsigned> ended_{0};
};

inline void leave_in_turn() { [[maybe_unused]] thread_local Turn turn; }

}  // namespace regwise
