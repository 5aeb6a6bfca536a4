// Lets threads that have used CUDA end one at a time.
//
// Driver 580 can deadlock in its own thread-exit handler when several threads that used their
// per-thread stream end at once. It does so without the recorder too, but far more often with it:
// threads that waited at the gate together end together.
#pragma once

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <mutex>

namespace regwise {

// A thread's C++ destructors run first, then its key destructors, the driver's among them, in
// rounds for as long as any key is set again. So the turn is taken in the one, and passed on in
// the second round of the other.
class Turn {
 public:
  ~Turn() {
    static const pthread_key_t& key = key_ = make_key();
    bool is_main = syscall(SYS_gettid) == getpid();  // it runs no key destructors
    if (!is_main && turn_.try_lock_for(std::chrono::seconds(1))) pthread_setspecific(key, &key_);
  }

 private:
  static pthread_key_t make_key() {
    pthread_key_t key;
    pthread_key_create(&key, [](void* round) {
      if (round == &key_) pthread_setspecific(key_, &turn_);
      else turn_.unlock();
    });
    return key;
  }

  static inline pthread_key_t key_;
  static inline std::timed_mutex turn_;
};

inline void leave_in_turn() { [[maybe_unused]] thread_local Turn turn; }

}  // namespace regwise
