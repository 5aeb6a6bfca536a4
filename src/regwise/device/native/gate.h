// Holds back the program's other threads while a snapshot is taken, so that what changes between
// its two halves is the work of one launch.
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>

namespace regwise {

class Gate {
 public:
  void enter() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !closed_; });
    ++inside_;
  }

  void leave() {
    std::lock_guard lock(mutex_);
    if (--inside_ == 0 && closed_) changed_.notify_all();
  }

  // Enters alone. A thread inside may be waiting for the caller's own launch, hence the patience;
  // when that runs out, the caller is inside like any other and the result is false.
  bool enter_alone(std::chrono::seconds patience) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !closed_; });
    closed_ = true;
    bool alone = changed_.wait_for(lock, patience, [&] { return inside_ == 0; });
    ++inside_;
    closed_ = alone;
    changed_.notify_all();
    return alone;
  }

  void reopen() {
    std::lock_guard lock(mutex_);
    closed_ = false;
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  bool closed_ = false;
  int inside_ = 0;
};

}  // namespace regwise
