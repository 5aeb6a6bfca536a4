// What the recorder knows about one process, and what it does around each launch.
//
// No lock but the gate is ever held across a call into the driver: the driver calls back on other
// threads while holding its own.
#pragma once

#include "functions.h"
#include "gate.h"
#include "globals.h"
#include "snapshot.h"
#include "timer.h"

namespace regwise {

// A thread's progress through one call into the driver. It has no destructor, since the runtime
// calls the driver after a thread's destructors have run.
struct Call {
  bool inside_gate = false, alone = false;
  Ticket ticket;
  Snapshot* snapshot = nullptr;  // owned, between its two halves
};

class Recorder {
 public:
  Recorder(const std::string& root, Word size_limit, const std::string& pattern, std::string probes)
      : folder(root, size_limit),
        ledger(folder),
        functions(folder, images, ledger, pattern),
        probe_folder_(std::move(probes)) {}

  void before_launch(Launch launch, CUcontext current, uint32_t correlation, Call& call) {
    if (!launch.handle) return;
    // Asking for the stream's context takes time, and most launches are counted alike in any.
    auto function = functions.known(current, launch.handle);
    if (!function) {
      CUcontext context = context_of(launch.stream, current);
      if (!context) return;
      InContext there(context, current);
      function = functions.find(context, launch.handle);
    }
    if (!volume(launch.shape.cluster)) launch.shape.cluster = function->cluster;
    launch.shape.graph = is_capturing(launch.stream);
    call.ticket = ledger.admit(function->kernel, launch, function->layout, correlation);
    if (call.ticket.sampled) noting_obstacles(call, [&] { begin_snapshot(launch, current, call); });
  }

  void after_launch(bool launched, CUcontext current, uint32_t correlation, Call& call) {
    std::unique_ptr<Snapshot> snapshot(call.snapshot);
    ledger.settle(call.ticket, correlation, launched);
    if (!snapshot || !launched) return;
    noting_obstacles(call, [&] {
      InContext there(snapshot->probe.context, current);
      snapshot->probe.await_idle(
          "it did not end within 10 s; it may be waiting for the host or for another kernel");
      ledger.write_journal();  // the snapshot refers to it
      snapshot->take_after();
      ledger.count_sample(*call.ticket.tally);
    });
    Timer::flush();  // whether a kernel matters is judged by the times so far
  }

  bool is_capturing(CUstream stream) const {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    // The legacy stream is never captured, so a null stream that is must be the thread's own.
    return captures &&
           WORKS(cuStreamIsCapturing, stream ? stream : CU_STREAM_PER_THREAD, &status) &&
           status != CU_STREAM_CAPTURE_STATUS_NONE;
  }

  void forget(CUcontext context) {
    allocations.forget(context);
    functions.forget_handles();
    std::lock_guard lock(mutex_);
    probes_.erase(context);
  }

  Folder folder;
  Images images;
  Globals globals;
  Allocations allocations;
  Ledger ledger;
  Functions functions;
  Gate gate;
  std::atomic<int> captures{0};

 private:
  // A CUkernel runs in its stream's context, whichever is current. A green context is taken as
  // its primary one, whose memory it shares. While a stream captures, asking could invalidate that.
  CUcontext context_of(CUstream stream, CUcontext current) const {
    CUcontext own;
    CUgreenCtx green;
    return !captures && WORKS(cuStreamGetCtx_v2, stream, &own, &green) ? own : current;
  }

  void begin_snapshot(const Launch& launch, CUcontext current, Call& call) {
    CUcontext context = context_of(launch.stream, current);
    InContext there(context, current);
    const Function function = *functions.find(context, launch.handle);
    std::vector<std::string> arguments = launch.arguments(function.layout);
    call.alone = gate.enter_alone(kPatience);
    call.inside_gate = true;
    if (!call.alone) throw LastingObstacle("another thread's call into the driver did not return");
    // Waiting for the GPU would invalidate the capture.
    if (captures) throw Obstacle("it ran while a stream was being captured into a graph");
    Probe& probe = probe_in(context, function.arch);
    probe.await_idle("other GPU work did not end within 10 s; it may be waiting for this kernel");
    auto snapshot = std::make_unique<Snapshot>(
        probe, folder, describe(launch, function, call.ticket), call.ticket.first);
    snapshot->take_before(arguments, globals.of(function.module, function.kernel->name),
                          allocations.reachable(context, function.device));
    call.snapshot = snapshot.release();
  }

  template <class Step>
  void noting_obstacles(Call& call, Step step) {
    try {
      step();
    } catch (const std::exception& obstacle) {
      ledger.note(*call.ticket.tally->kernel, obstacle.what(),
                  dynamic_cast<const LastingObstacle*>(&obstacle));
    }
  }

  Probe& probe_in(CUcontext context, const std::string& arch) {
    std::unique_lock lock(mutex_);
    if (auto found = probes_.find(context); found != probes_.end()) return found->second;
    lock.unlock();
    Probe made(context, probe_folder_ + "/" + arch + ".cubin");
    lock.lock();
    return probes_.emplace(context, made).first->second;
  }

  Object describe(const Launch& launch, const Function& function, const Ticket& ticket) {
    size_t stack_bytes;
    MUST(cuCtxGetLimit, &stack_bytes, CU_LIMIT_STACK_SIZE);
    int carve_out = launch.carve_out;
    if (carve_out < 0)
      carve_out = function.attribute(CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT);
    Object facts;
    facts.set("shape", ticket.tally->id)
        .set("ordinal", ticket.ordinal)
        .set("stack_limit_bytes", stack_bytes);
    if (carve_out >= 0) facts.set("carve_out", carve_out);
    return facts.set("cache_preference", functions.cache_preference(launch.handle, function));
  }

  const std::string probe_folder_;
  std::mutex mutex_;
  std::map<CUcontext, Probe> probes_;
};

}  // namespace regwise
