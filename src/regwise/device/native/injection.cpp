// The library that CUDA_INJECTION64_PATH names: it hears of the program's calls into the driver
// through CUPTI and tells the recorder. Nothing here may print, throw or end the program.
#include <cupti.h>

#include "recorder.h"
#include "thread_exits.h"

namespace regwise {
namespace {

// Never destroyed: the driver still calls back while the process ends.
Recorder* recorder;

using Data = CUpti_CallbackData;
using Action = void (*)(const Data&);

struct Hook {
  Action before = nullptr, after_success = nullptr;
  Launch (*launch)(const Data&) = nullptr;
  bool gated = false, begins_capture = false, ends_capture = false;
};

// A forked child has a copy of the recorder's locks, but not of the threads that held them.
bool forked = false;

std::vector<Hook>* hooks;  // by CUPTI's callback number

// A `_ptsz` twin takes the same parameters as the function without the suffix.
#define ON(name, body)                                                                   \
  {#name, [](const Data& data) {                                                         \
     [[maybe_unused]] auto& p = *static_cast<const name##_params*>(data.functionParams); \
     body;                                                                               \
   }}

void track(const Data& data, Word address, Word size, Allocation::Kind kind = Allocation::kDevice) {
  recorder->allocations.add({{address, size}, kind, data.context});
}

// An allocation made during capture has an address, but no memory until its graph runs.
void track_pooled(Word address, Word size, CUstream stream) {
  if (!recorder->is_capturing(stream))
    recorder->allocations.add({{address, size}, Allocation::kDevice, nullptr});
}

void track_host(const Data& data, void* address, Word size, bool mapped) {
  CUdeviceptr seen_by_kernels;
  if (WORKS(cuMemHostGetDevicePointer, &seen_by_kernels, address, 0))
    track(data, seen_by_kernels, size, mapped ? Allocation::kHostMapped : Allocation::kHostPinned);
}

void release_host(void* address) {
  CUdeviceptr seen_by_kernels = Word(address);
  DRIVER(cuMemHostGetDevicePointer)(&seen_by_kernels, address, 0);
  recorder->allocations.remove(seen_by_kernels);
}

Images::Shared image(const void* loaded, JitOptions options = {}) {
  auto made = std::make_shared<Image>(loaded, std::move(options));
  made->linked_from = recorder->images.link_input(loaded);
  return made;
}

void unload(void* handle) {
  recorder->images.remove(handle);
  recorder->functions.forget_handles();
}

// The array may have more room than the library has kernels.
void add_enumerated(CUlibrary library, const CUkernel* kernels, unsigned room) {
  unsigned count;
  MUST(cuLibraryGetKernelCount, &count, library);
  recorder->images.add_kernels(library, kernels, std::min(count, room));
}

std::string ptx_input(CUjitInputType type, std::string text) {
  return type == CU_JIT_INPUT_PTX ? text : "";
}

// Memory is released before the call, or another thread could be given its address in between.
std::map<std::string, Action> actions_before() {
  return {
      ON(cuMemFree_v2, recorder->allocations.remove(p.dptr)),
      ON(cuMemFreeAsync, recorder->allocations.remove(p.dptr)),
      ON(cuMemUnmap, recorder->allocations.remove(p.ptr, p.size)),
      ON(cuIpcCloseMemHandle, recorder->allocations.remove(p.dptr)),
      ON(cuMemFreeHost, release_host(p.p)),
      ON(cuMemHostUnregister, release_host(p.p)),
      ON(cuModuleUnload, unload(p.hmod)),
      ON(cuLibraryUnload, unload(p.library)),
      ON(cuCtxDestroy_v2, Timer::flush()),
      ON(cuDevicePrimaryCtxReset_v2, Timer::flush()),
  };
}

std::map<std::string, Action> actions_after_success() {
  return {
    ON(cuMemAlloc_v2, track(data, *p.dptr, p.bytesize)),
        ON(cuMemAllocManaged, track(data, *p.dptr, p.bytesize)),
        ON(cuMemAllocPitch_v2, track(data, *p.dptr, *p.pPitch * p.Height)),
        ON(cuMemAllocAsync, track_pooled(*p.dptr, p.bytesize, p.hStream)),
        ON(cuMemAllocFromPoolAsync, track_pooled(*p.dptr, p.bytesize, p.hStream)),
        ON(cuMemMap, recorder->allocations.add({{p.ptr, p.size}, Allocation::kMapping, nullptr})),
        ON(cuIpcOpenMemHandle_v2, size_t size; MUST(cuMemGetAddressRange, nullptr, &size, *p.pdptr);
           track(data, *p.pdptr, size)),
        ON(cuMemAllocHost_v2, track_host(data, *p.pp, p.bytesize, false)),
        ON(cuMemHostAlloc,
           track_host(data, *p.pp, p.bytesize, p.Flags & CU_MEMHOSTALLOC_DEVICEMAP)),
        ON(cuMemHostRegister_v2,
           track_host(data, p.p, p.bytesize, p.Flags & CU_MEMHOSTREGISTER_DEVICEMAP)),

        ON(cuModuleLoad, recorder->images.add_module(*p.module, Image::from_file(p.fname, {}))),
        ON(cuModuleLoadData, recorder->images.add_module(*p.module, image(p.image))),
        ON(cuModuleLoadFatBinary, recorder->images.add_module(*p.module, image(p.fatCubin))),
        ON(cuModuleLoadDataEx,
           recorder->images.add_module(
               *p.module, image(p.image, jit_options(p.numOptions, p.options, p.optionValues)))),
        ON(cuLibraryLoadData,
           recorder->images.add_library(
               *p.library,
               image(p.code, jit_options(p.numJitOptions, p.jitOptions, p.jitOptionsValues)))),
        ON(cuLibraryLoadFromFile,
           recorder->images.add_library(
               *p.library, Image::from_file(p.fileName, jit_options(p.numJitOptions, p.jitOptions,
                                                                    p.jitOptionsValues)))),
        ON(cuLibraryGetKernel, recorder->images.add_kernels(p.library, p.pKernel, 1)),
        ON(cuLibraryEnumerateKernels, add_enumerated(p.lib, p.kernels, p.numKernels)),
        ON(cuLinkCreate_v2, recorder->images.begin_link(
                                *p.stateOut, jit_options(p.numOptions, p.options, p.optionValues))),
        ON(cuLinkAddData_v2, recorder->images.add_to_link(
                                 p.state, ptx_input(p.type, {static_cast<char*>(p.data), p.size}),
                                 jit_options(p.numOptions, p.options, p.optionValues))),
        ON(cuLinkAddFile_v2,
           recorder->images.add_to_link(p.state, ptx_input(p.type, read_file(p.path)),
                                        jit_options(p.numOptions, p.options, p.optionValues))),
        ON(cuLinkComplete, recorder->images.complete_link(p.state, *p.cubinOut)),

        ON(cuFuncSetCacheConfig, recorder->functions.set_cache_preference(p.hfunc, p.config)),
        ON(cuKernelSetCacheConfig, recorder->functions.set_cache_preference(p.kernel, p.config)),
  };
}

template <class Parameters>
const Parameters& parameters(const Data& data) {
  return *static_cast<const Parameters*>(data.functionParams);
}

Launch read_launch(const Data& data) {
  auto& p = parameters<cuLaunchKernel_params>(data);
  return Launch::plain(p, p.extra);
}

Launch read_cooperative_launch(const Data& data) {
  Launch launch = Launch::plain(parameters<cuLaunchCooperativeKernel_params>(data), nullptr);
  launch.shape.cooperative = true;
  return launch;
}

Launch read_configured_launch(const Data& data) {
  auto& p = parameters<cuLaunchKernelEx_params>(data);
  if (!p.config) return {};
  return Launch::configured(*p.config, p.f, p.kernelParams, p.extra);
}

// A capture that went wrong ends with an error; other errors leave it running.
bool has_ended_capture(CUresult result) {
  return result == CUDA_SUCCESS || result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED ||
         result == CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
}

bool starts_with(const std::string& name, const char* prefix) { return name.rfind(prefix, 0) == 0; }

// The calls that could change, take away or capture what a snapshot is reading, and those that
// would have it wait for one of the others.
bool is_gated(const std::string& name) {
  for (const char* prefix :
       {"cuLaunch", "cuGraphLaunch", "cuMem", "cuIpc", "cuStreamWriteValue", "cuStreamWaitValue",
        "cuStreamBatchMemOp", "cuStreamAddCallback", "cuWaitExternalSemaphores", "cuStreamBegin",
        "cuStreamEnd", "cuModuleUnload", "cuLibraryUnload", "cuCtxDestroy", "cuGreenCtxDestroy",
        "cuDevicePrimaryCtxReset", "cuDevicePrimaryCtxRelease"})
    if (starts_with(name, prefix)) return true;
  return false;
}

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
  auto before = actions_before(), after_success = actions_after_success();
  for (CUpti_CallbackId id = 1; id < hooks->size(); ++id) {
    const char* full_name;
    if (cuptiGetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &full_name) != CUPTI_SUCCESS) continue;
    std::string name = full_name;
    name = name.substr(0, name.find("_ptsz"));
    Hook& hook = (*hooks)[id];
    hook = {before[name], after_success[name], nullptr, is_gated(name)};
    hook.begins_capture = starts_with(name, "cuStreamBegin");
    hook.ends_capture = starts_with(name, "cuStreamEnd");
    if (name == "cuLaunchKernel") hook.launch = read_launch;
    if (name == "cuLaunchCooperativeKernel") hook.launch = read_cooperative_launch;
    if (name == "cuLaunchKernelEx") hook.launch = read_configured_launch;
    if (hook.gated || hook.before || hook.after_success)
      cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
  }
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
