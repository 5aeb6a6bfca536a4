// Lets a thread that has used CUDA end only when its per-thread stream is idle, and one at a time.
//
// Driver 580 can deadlock in its own handler for a thread's end if that stream still has work. It
// does so without the recorder too, but snapshots change when work is queued and when threads end.
#pragma once

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <ctime>

#include "driver.h"

namespace regwise {

// A thread's C++ destructors run before its key destructors, the driver's among them. The turn is
// taken in one of the former and never given back: it is a robust mutex, which the kernel passes on
// once its owner is gone.
class Turn {
 public:
  ~Turn() {
    if (syscall(SYS_gettid) == getpid()) return;  // the main thread ends with the process
    await_own_stream();
    // It gives up only if no thread has ended for a long time: one may be waiting for this one.
    for (unsigned seen = taken_; !take() && seen != taken_;) seen = taken_;
  }

 private:
  // Unlike cuStreamSynchronize this gives up, for a kernel may be waiting for the thread to end.
  static void await_own_stream() try {
    // Otherwise asking would invalidate another thread's capture.
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    DRIVER(cuThreadExchangeStreamCaptureMode)(&mode);
    patiently([] { return DRIVER(cuStreamQuery)(CU_STREAM_PER_THREAD); });
  } catch (const Obstacle&) {
    // A driver that lacks these calls is too old to be recorded at all.
  }

  static bool take() {
    static pthread_mutex_t* const turn = robust_mutex();
    timespec deadline{std::time(nullptr) + kPatience.count(), 0};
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
