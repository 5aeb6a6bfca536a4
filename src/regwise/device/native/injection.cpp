// The library that CUDA_INJECTION64_PATH names: it hears of the program's calls into the driver
// through CUPTI and tells the recorder. Nothing here may print, throw or end the program.
#include <cupti.h>

#include "hooks.h"
#include "thread_exits.h"

namespace regwise {
namespace {

// A forked child has a copy of the recorder's locks, but not of the threads that held them.
bool forked = false;

std::vector<Hook>* hooks;  // by CUPTI's callback number

template <class Step>
void never_throwing(Step step) {
  int program_errno = errno;
  try {
    step();
  } catch (const std::exception& problem) {
    static std::atomic<int> told{0};
    if (told++ < 10)
      recorder->folder.log(
          Object().set("type", "problem").set("reason", std::string(problem.what())));
  }
  errno = program_errno;
}

void enter(const Hook& hook, const Data& data, Call& call) {
  leave_in_turn();
  if (hook.launch)
    never_throwing([&] {
      recorder->before_launch(hook.launch(data), data.context, data.correlationId, call);
    });
  if (hook.gated && !std::exchange(call.inside_gate, true)) recorder->gate.enter();
  if (hook.before) never_throwing([&] { hook.before(data); });
}

void leave(const Hook& hook, const Data& data, Call& call) {
  CUresult result = *static_cast<CUresult*>(data.functionReturnValue);
  bool worked = result == CUDA_SUCCESS;
  never_throwing([&] {
    if (call.ticket.tally) recorder->after_launch(worked, data.context, data.correlationId, call);
    if (hook.after_success && worked) hook.after_success(data);
  });
  if (hook.begins_capture && worked) ++recorder->captures;
  if (hook.ends_capture && has_ended_capture(result)) --recorder->captures;
  if (call.alone) recorder->gate.reopen();
  if (call.inside_gate) recorder->gate.leave();
}

void on_driver_call(const Hook& hook, const Data& data) {
  // Only the outermost call is the program's: the others are the recorder's own.
  thread_local int depth = 0;
  thread_local Call call;
  if (data.callbackSite == CUPTI_API_ENTER) {
    if (depth++ == 0) enter(hook, data, call = {});
  } else if (depth > 0) {
    if (depth == 1) leave(hook, data, call);
    --depth;
  }
}

void on_resource(CUpti_CallbackId id, const CUpti_ResourceData& data) {
  if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) return recorder->forget(data.context);
  auto& module = *static_cast<const CUpti_ModuleResourceData*>(data.resourceDescriptor);
  if (module.pCubin) recorder->globals.read(module.pCubin, module.cubinSize);
}

void CUPTIAPI on_callback(void*, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                          const void* data) {
  if (forked) return;
  if (domain == CUPTI_CB_DOMAIN_DRIVER_API)
    on_driver_call((*hooks)[id], *static_cast<const Data*>(data));
  else if (domain == CUPTI_CB_DOMAIN_RESOURCE)
    never_throwing([&] { on_resource(id, *static_cast<const CUpti_ResourceData*>(data)); });
}

void subscribe() {
  CUpti_SubscriberHandle subscriber;
  hooks = new std::vector<Hook>(CUPTI_DRIVER_TRACE_CBID_SIZE);
  require(cuptiSubscribe(&subscriber, on_callback, nullptr));
  for (CUpti_CallbackId id = 1; id < hooks->size(); ++id) {
    const char* name;
    if (cuptiGetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &name) != CUPTI_SUCCESS) continue;
    const Hook& hook = (*hooks)[id] = hook_for(name);
    if (hook.gated || hook.before || hook.after_success)
      cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
  }
  // CUPTI refuses the numbers of functions that it no longer knows, but these it must take.
  CUpti_CallbackId launch = CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel;
  if (!(*hooks)[launch].launch) throw Obstacle("CUPTI would not name the driver's functions");
  require(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, launch));
  for (auto id : {CUPTI_CBID_RESOURCE_MODULE_LOADED, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING})
    require(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, id));
}

std::string setting(const char* name) {
  const char* value = std::getenv(name);
  if (!value) throw Obstacle(name);
  return value;
}

}  // namespace
}  // namespace regwise

extern "C" __attribute__((visibility("default"))) int InitializeInjection() {
  using namespace regwise;
  if (recorder) return 1;
  try {
    recorder =
        new Recorder(setting("REGWISE_RECORDING"), std::stoull(setting("REGWISE_SIZE_LIMIT")),
                     setting("REGWISE_KERNELS"), setting("REGWISE_PROBES"));
  } catch (const std::exception&) {
    return 1;  // with nowhere to write, the program runs unrecorded
  }
  pthread_atfork(nullptr, nullptr, [] { forked = true; });
  never_throwing([] {
    subscribe();
    Timer::start(recorder->ledger);
  });
  return 1;
}
