// A driver and CUPTI that run nothing, and programs for them whose calls come in orders that a real
// one cannot be made to keep. A handle is the text of its name; every snapshot fails at its start.
#include <cupti.h>
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <string>
#include <thread>
#include <vector>

namespace {

CUpti_CallbackFunc subscriber;
CUpti_BuffersCallbackRequestFunc lend;
CUpti_BuffersCallbackCompleteFunc take_back;
thread_local CUcontext current = CUcontext("context");
std::function<void()> during_snapshot = [] {};
std::atomic<uint32_t> correlation;
thread_local int queued_work;  // in the thread's own stream; each query finds one piece less

template <class Parameters>
void call(CUpti_CallbackId id, Parameters parameters, CUresult result = CUDA_SUCCESS) {
  CUpti_CallbackData data{CUPTI_API_ENTER, "", &parameters, &result, "", current};
  data.correlationId = ++correlation;
  subscriber(nullptr, CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
  data.callbackSite = CUPTI_API_EXIT;
  subscriber(nullptr, CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
}
#define CALL(name, ...) call(CUPTI_DRIVER_TRACE_CBID_##name, name##_params{__VA_ARGS__})

// The launch takes as many nanoseconds as its one argument says.
void launch(const char* name, unsigned blocks, unsigned threads, int argument,
            CUstream stream = nullptr) {
  void* arguments[] = {&argument};
  CALL(cuLaunchKernel, CUfunction(name), blocks, 1, 1, threads, 1, 1, 0, stream, arguments);
  CUpti_ActivityKernel9 run{CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL};
  run.name = name, run.correlationId = correlation, run.start = 1, run.end = 1 + argument;
  uint8_t* buffer;
  size_t size, most;
  lend(&buffer, &size, &most);
  std::memcpy(buffer, &run, sizeof run);
  take_back(nullptr, 0, buffer, size, sizeof run);
}

void load(const char* name, const char* ptx) {
  CUlibrary library = CUlibrary(name);
  CUkernel kernel = CUkernel(name);
  CALL(cuLibraryLoadData, &library, ptx);
  CALL(cuLibraryGetKernel, &kernel, library, name);
}

void arguments_and_shapes() {
  for (int argument : {0x101, 0x101, 0x121}) launch("kernel", 4, 64, argument);
  launch("kernel", 5, 64, 7);
  cuLaunchKernel_params refused{CUfunction("kernel"), 1, 1, 1, 2048, 1, 1};
  call(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, refused, CUDA_ERROR_INVALID_VALUE);
  CALL(cuLaunchKernel, CUfunction("kernel"), 1, 1, 1, 1024, 1, 1);
  _exit(0);
}

void fork_during_a_snapshot() {
  during_snapshot = [] {
    std::thread([] {
      if (fork() == 0) alarm(5), CALL(cuMemFree_v2, 8), _exit(0);
      int status;
      wait(&status);
      std::printf("child %d\n", status);
    }).join();
  };
  load("kernel", "its code");
  launch("kernel", 1, 32, 1);
}

void enumerate_with_room_to_spare() {
  load("first", "first code");
  CUlibrary library = CUlibrary("second");
  CUkernel kernels[] = {CUkernel("second"), CUkernel("first")};
  CALL(cuLibraryLoadData, &library, "second code");
  CALL(cuLibraryEnumerateKernels, kernels, 2, library);
  launch("first", 1, 32, 1), launch("second", 1, 32, 1);
}

void launch_in_a_stream_of_another_context() {
  during_snapshot = [] { std::printf("snapshot in %s\n", (char*)current); };
  load("kernel", "its code");
  launch("kernel", 1, 32, 1, CUstream("another"));
  std::printf("back in %s\n", (char*)current);
}

// Like the driver, it has a handler for the end of each thread, which here runs as late as one can.
void threads_that_end_together() {
  static pthread_key_t key;
  static std::atomic<int> ending, overlaps, unfinished;
  std::thread([] { CALL(cuMemFree_v2, 8); }).join();
  pthread_key_create(&key, [](void* round) {
    if (intptr_t(round) < PTHREAD_DESTRUCTOR_ITERATIONS)
      return void(pthread_setspecific(key, (char*)round + 1));
    unfinished += queued_work;
    overlaps += ending++, usleep(20'000), --ending;
  });
  std::thread threads[4];
  for (std::thread& thread : threads)
    thread = std::thread([] {
      CALL(cuMemFree_v2, 8);
      queued_work = 3;
      pthread_setspecific(key, (void*)1);
    });
  for (std::thread& thread : threads) thread.join();
  std::printf("%d overlaps, %d unfinished\n", overlaps.load(), unfinished.load());
}

}  // namespace

#define GIVES(assignment)            \
  {                                  \
    return assignment, CUDA_SUCCESS; \
  }

extern "C" {

void play(const char* program) {
  void* recorder = dlopen(std::getenv("CUDA_INJECTION64_PATH"), RTLD_NOW);
  reinterpret_cast<int (*)()>(dlsym(recorder, "InitializeInjection"))();
  std::map<std::string, void (*)()>{{"shapes", arguments_and_shapes},
                                    {"threads", threads_that_end_together},
                                    {"fork", fork_during_a_snapshot},
                                    {"enumerate", enumerate_with_room_to_spare},
                                    {"context", launch_in_a_stream_of_another_context}}
      .at(program)();
}

// clang-format off
CUresult cuInit(unsigned) GIVES(void())
CUresult cuGetErrorString(CUresult, const char** text) GIVES(*text = "scripted")
CUresult cuDeviceGetCount(int* count) GIVES(*count = 1)
CUresult cuDeviceGet(CUdevice* device, int) GIVES(*device = 0)
CUresult cuDeviceGetName(char* name, int, CUdevice) GIVES(std::strcpy(name, "a GPU"))
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice)
    GIVES(*value = which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 7 : 5)
CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode*) GIVES(void())
CUresult cuCtxGetDevice(CUdevice* device) GIVES(*device = 0)
CUresult cuCtxPushCurrent(CUcontext context) GIVES(current = context)
CUresult cuCtxPopCurrent(CUcontext*) GIVES(current = CUcontext("context"))
CUresult cuStreamGetCtx_v2(CUstream stream, CUcontext* context, CUgreenCtx*)
    GIVES(*context = stream ? CUcontext(stream) : current)
CUresult cuLibraryGetKernelCount(unsigned* count, CUlibrary) GIVES(*count = 1)
CUresult cuKernelGetFunction(CUfunction* function, CUkernel kernel) GIVES(*function = CUfunction(kernel))
CUresult cuFuncGetName(const char** name, CUfunction function) GIVES(*name = (char*)function)
CUresult cuFuncGetModule(CUmodule* module, CUfunction) GIVES(*module = nullptr)
CUresult cuFuncGetAttribute(int* value, CUfunction_attribute, CUfunction) GIVES(*value = 0)
    // clang-format on

    CUresult cuFuncGetParamInfo(CUfunction, size_t index, size_t* offset, size_t* size) {
  return *offset = 0, *size = 4, index ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}
CUresult cuStreamQuery(CUstream) {
  return queued_work && --queued_work ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}
CUresult cuEventCreate(CUevent*, unsigned) { return during_snapshot(), CUDA_ERROR_UNKNOWN; }

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle*, CUpti_CallbackFunc callback, void*) {
  return subscriber = callback, CUPTI_SUCCESS;
}
CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain, uint32_t id, const char** name) {
#define NAME(function) \
  if (id == CUPTI_DRIVER_TRACE_CBID_##function) return *name = #function, CUPTI_SUCCESS;
  NAME(cuLaunchKernel);
  NAME(cuMemFree_v2);
  NAME(cuLibraryLoadData);
  NAME(cuLibraryGetKernel);
  NAME(cuLibraryEnumerateKernels);
  return CUPTI_ERROR_INVALID_PARAMETER;
}
CUptiResult cuptiEnableCallback(uint32_t, CUpti_SubscriberHandle, CUpti_CallbackDomain,
                                CUpti_CallbackId) {
  return CUPTI_SUCCESS;
}
CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  return lend = request, take_back = complete, CUPTI_SUCCESS;
}
CUptiResult cuptiActivityEnable(CUpti_ActivityKind) { return CUPTI_SUCCESS; }
CUptiResult cuptiActivityFlushAll(uint32_t) { return CUPTI_SUCCESS; }
CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t, CUpti_Activity** record) {
  if (*record) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  return *record = reinterpret_cast<CUpti_Activity*>(buffer), CUPTI_SUCCESS;
}
}
