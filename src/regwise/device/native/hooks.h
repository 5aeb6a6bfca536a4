// The driver's functions that the recorder follows, and what each of them tells it.
#pragma once

#include <cupti.h>

#include "recorder.h"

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

// A `_ptsz` twin takes the same parameters as the function without the suffix.
#define ON(name, body)                                                                   \
  {#name, [](const Data& data) {                                                         \
     [[maybe_unused]] auto& p = *static_cast<const name##_params*>(data.functionParams); \
     body;                                                                               \
   }}

void track(const Data& data, Word address, Word size, Allocation::Kind kind = Allocation::kDevice) {
  recorder->allocations.add({{address, size}, kind, data.context});
}

Word size_at(CUdeviceptr address) {
  size_t size;
  MUST(cuMemGetAddressRange, nullptr, &size, address);
  return size;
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
      ON(cuIpcOpenMemHandle_v2, track(data, *p.pdptr, size_at(*p.pdptr))),
      ON(cuMemAllocHost_v2, track_host(data, *p.pp, p.bytesize, false)),
      ON(cuMemHostAlloc, track_host(data, *p.pp, p.bytesize, p.Flags & CU_MEMHOSTALLOC_DEVICEMAP)),
      ON(cuMemHostRegister_v2,
         track_host(data, p.p, p.bytesize, p.Flags & CU_MEMHOSTREGISTER_DEVICEMAP)),

      ON(cuModuleLoad, recorder->images.add_module(*p.module, Image::from_file(p.fname, {}))),
      ON(cuModuleLoadData, recorder->images.add_module(*p.module, image(p.image))),
      ON(cuModuleLoadFatBinary, recorder->images.add_module(*p.module, image(p.fatCubin))),
      ON(cuModuleLoadDataEx,
         recorder->images.add_module(
             *p.module, image(p.image, jit_options(p.numOptions, p.options, p.optionValues)))),
      ON(cuLibraryLoadData, recorder->images.add_library(
                                *p.library, image(p.code, jit_options(p.numJitOptions, p.jitOptions,
                                                                      p.jitOptionsValues)))),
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

// What to do for the driver's function of this name.
Hook hook_for(std::string name) {
  static auto before = actions_before(), after_success = actions_after_success();
  name = name.substr(0, name.find("_ptsz"));
  Hook hook{before[name], after_success[name], nullptr, is_gated(name)};
  hook.begins_capture = starts_with(name, "cuStreamBegin");
  hook.ends_capture = starts_with(name, "cuStreamEnd");
  if (name == "cuLaunchKernel") hook.launch = read_launch;
  if (name == "cuLaunchCooperativeKernel") hook.launch = read_cooperative_launch;
  if (name == "cuLaunchKernelEx") hook.launch = read_configured_launch;
  return hook;
}

}  // namespace
}  // namespace regwise
