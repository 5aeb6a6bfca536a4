// Lets threads that have used CUDA end one at a time.
//
// Driver 580 can deadlock in its own thread-exit handler when several threads that used their
// per-thread stream end at once. It does so without the recorder too, but far more often with it:
// threads that waited at the gate together end together.
#pragma once

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <ctime>

namespace regwise {

// A thread's C++ destructors run before its key destructors, the driver's among them. The turn is
// taken in one of the former and never given back: it is a robust mutex, which the kernel passes on
// once its owner is gone.
class Turn {
 public:
  ~Turn() {
    if (syscall(SYS_gettid) == getpid()) return;  // the main thread ends with the process
    // It gives up only if no thread has ended for a long time: one may be waiting for this one.
    for (unsigned seen = taken_; !take() && seen != taken_;) seen = taken_;
  }

 private:
  static bool take() {
    static pthread_mutex_t* const turn = robust_mutex();
    timespec deadline{std::time(nullptr) + 10, 0};
    int result = pthread_mutex_timedlock(turn, &deadline);
    if (result == EOWNERDEAD) result = pthread_mutex_consistent(turn);
    taken_ += result == 0;
    return result == 0;
  }

  static pthread_mutex_t* robust_mutex() {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    auto mutex = new pthread_mutex_t;
    pthread_mutex_init(mutex, &attributes);
    return mutex;
  }

  static inline std::atomic<unsigned> taken_{0};
};

inline void leave_in_turn() { [[maybe_unused]] thread_local Turn turn; }

}  // namespace regwise
