// Each kernel's time on the GPU, from CUPTI's activity records, which serialise nothing.
#pragma once

#include <cupti.h>
#include <pthread.h>
#include <signal.h>

#include <thread>

#include "ledger.h"

namespace regwise {

inline void require(CUptiResult result) {
  if (result == CUPTI_SUCCESS) return;
  const char* words = "unknown error";
  cuptiGetResultString(result, &words);
  throw Obstacle(std::string("CUPTI refused: ") + words);
}

class Timer {
 public:
  static void start(Ledger& ledger) {
    ledger_ = &ledger;
    process_ = getpid();
    require(cuptiActivityRegisterCallbacks(lend_buffer, read_buffer));
    require(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
    std::atexit(finish);
    // A program that is killed, or leaves by _exit, loses only the last interval. The thread must
    // never be the one that takes the program's signals.
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    std::thread([] {
      do std::this_thread::sleep_for(std::chrono::milliseconds(200));
      while (flush());
    }).detach();
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }

  // Brings finished launches into the journal. False once the process is ending.
  static bool flush() {
    std::lock_guard lock(flushing_);
    if (finished_) return false;
    cuptiActivityFlushAll(0);
    ledger_->write_journal();
    return true;
  }

 private:
  static constexpr size_t kBufferBytes = 1 << 20;

  static void finish() {
    if (getpid() != process_) return;  // a forked child has the handler but none of CUPTI's threads
    std::lock_guard lock(flushing_);
    finished_ = true;
    cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    ledger_->write_journal();
  }

  static void CUPTIAPI lend_buffer(uint8_t** buffer, size_t* size, size_t* most_records) {
    *buffer = static_cast<uint8_t*>(std::malloc(kBufferBytes));
    *size = *buffer ? kBufferBytes : 0;
    *most_records = 0;
  }

  static void CUPTIAPI read_buffer(CUcontext, uint32_t, uint8_t* buffer, size_t, size_t filled) {
    std::vector<Run> runs;
    CUpti_Activity* record = nullptr;
    while (cuptiActivityGetNextRecord(buffer, filled, &record) == CUPTI_SUCCESS) {
      // Later versions of this record only add fields at its end.
      auto& kernel = *reinterpret_cast<CUpti_ActivityKernel9*>(record);
      if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && counts(kernel))
        runs.push_back(
            {kernel.correlationId, kernel.name, shape_of(kernel), kernel.end - kernel.start});
    }
    ledger_->add_times(runs);
    std::free(buffer);
  }

  static bool counts(const CUpti_ActivityKernel9& run) {
    return run.name && run.start && run.start <= run.end && std::strcmp(run.name, "regwise_digest");
  }

  static Shape shape_of(const CUpti_ActivityKernel9& run) {
    return {{unsigned(run.gridX), unsigned(run.gridY), unsigned(run.gridZ)},
            {unsigned(run.blockX), unsigned(run.blockY), unsigned(run.blockZ)},
            unsigned(run.dynamicSharedMemory),
            {run.clusterX, run.clusterY, run.clusterZ},
            run.launchType == CUPTI_ACTIVITY_LAUNCH_TYPE_COOPERATIVE_SINGLE_DEVICE,
            run.graphId != 0};
  }

  static inline Ledger* ledger_;
  static inline pid_t process_;
  static inline std::mutex flushing_;
  static inline bool finished_ = false;
};

}  // namespace regwise
