// Launches one kernel in each of the ways that the recorder follows, or lists as out of its reach.
// Prints a checksum after each, and exits with the status given as its argument.
#include <cooperative_groups.h>
#include <cuda.h>
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <thread>
#include <vector>

#define TEXT(name) #name
#define CHECK(call) \
  if (int status = (call)) std::fprintf(stderr, "line %d: %d\n", __LINE__, status), std::exit(99)
#define DRIVER(name, ...) \
  CHECK(((decltype(&name))dlsym(dlopen("libcuda.so.1", RTLD_NOW), TEXT(name)))(__VA_ARGS__))

constexpr int kCount = 4096, kBytes = kCount * sizeof(float), kBlocks = kCount / 256;

__device__ int thread() { return blockIdx.x * blockDim.x + threadIdx.x; }

#define STEP(name) \
  __global__ void name(float* x) { x[thread()] = x[thread()] * 0.5f + thread() + 1; }
// clang-format off
STEP(pitched) STEP(pooled) STEP(host_mapped) STEP(host_pinned) STEP(host_registered) STEP(mapped)
STEP(in_graph) STEP(during_capture) STEP(in_thread) STEP(in_child) STEP(after_reset) STEP(shapes)
STEP(cache_preference)
    // clang-format on

    static __constant__ float weights[3];
__device__ float totals[kCount];
struct Holder {
  float* stored;
  char odd;
};

__global__ void globals(float* into_totals) {
  totals[thread()] = into_totals[thread()] + weights[2];
}
__global__ void stored_pointer(const Holder* holder, Holder by_value) {
  holder->stored[thread()] += by_value.odd;
}
__global__ void cooperative(float* x) {
  float neighbour = x[(thread() + 300) % kCount];
  cooperative_groups::this_grid().sync();
  x[thread()] = neighbour + 1;
}
__global__ void clustered(float* x) {
#if __CUDA_ARCH__ >= 900
  x[thread()] += cooperative_groups::this_cluster().block_rank() + 1;
#endif
}
__global__ void tensor_mapped(const __grid_constant__ CUtensorMap map, float* x) {
#if __CUDA_ARCH__ >= 900
  __shared__ alignas(128) float tile[256];
  tile[threadIdx.x] = x[thread()] + thread();
  asm volatile("fence.proxy.async;" ::: "memory");
  __syncthreads();
  if (threadIdx.x) return;
  asm volatile(
      "cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%0, {%1}], [%2];\n"
      "cp.async.bulk.commit_group;\n"
      "cp.async.bulk.wait_group 0;" ::"l"(&map),
      "r"(thread()), "r"(unsigned(__cvta_generic_to_shared(tile)))
      : "memory");
#endif
}
__global__ void large_shared(float* x) {
  extern __shared__ float room[];
  room[15000 + threadIdx.x] = x[thread()];
  __syncthreads();
  x[thread()] = room[15255 - threadIdx.x] + 1;
}
__global__ void atomics(float* sum) { atomicAdd(sum, 1 + 1.f / (thread() % 97 + 1)); }
__global__ void racing(int* order) { order[1 + atomicAdd(order, 1) % (kCount - 1)] = thread(); }
__global__ void textured(cudaTextureObject_t texture, float* x) {
  x[thread()] += tex1Dfetch<float>(texture, 5);
}
__global__ void idle(float* x) { x[thread()] = x[thread()] * x[kCount]; }
__global__ void zeros(float* x) { x[thread()] = 0; }

std::string ptx(const std::string& name) {
  return ".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry " + name + R"((
    .param .u32 amount, .param .u64 x) {
    .reg .u32 %a, %t; .reg .u64 %p;
    ld.param.u32 %a, [amount]; ld.param.u64 %p, [x]; mov.u32 %t, %tid.x;
    mad.wide.u32 %p, %t, 4, %p; st.global.u32 [%p], %a; ret; })";
}

float* fresh() {
  float* x;
  CHECK(cudaMalloc(&x, 2 * kBytes));
  std::vector<float> ones(2 * kCount, 1);
  CHECK(cudaMemcpy(x, ones.data(), 2 * kBytes, cudaMemcpyHostToDevice));
  return x;
}

void report(const char* name, const void* x) {
  std::vector<float> values(kCount);
  CHECK(cudaGetLastError());
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaMemcpy(values.data(), x, kBytes, cudaMemcpyDefault));
  double sum = 0;
  for (int i = 0; i < kCount; ++i) sum += values[i] * (i % 7 + 1.0);
  std::printf("%s %.17g\n", name, sum);
  std::fflush(stdout);
}

#define RUN(kernel, x) (kernel<<<kBlocks, 256>>>(x), report(#kernel, x))

void kinds_of_memory() {
  float* x;
  size_t pitch;
  CHECK(cudaMallocPitch(&x, &pitch, 1000, 20));
  CHECK(cudaMemset(x, 0, pitch * 20));
  RUN(pitched, x);
  CHECK(cudaFree(x));
  CHECK(cudaMallocAsync(&x, kBytes, 0));
  CHECK(cudaMemsetAsync(x, 0, kBytes, 0));
  RUN(pooled, x);
  CHECK(cudaFreeAsync(x, 0));
  CHECK(cudaHostAlloc(&x, kBytes, cudaHostAllocMapped));
  std::memset(x, 0, kBytes);
  RUN(host_mapped, x);
  CHECK(cudaFreeHost(x));
  CHECK(cudaMallocHost(&x, kBytes));
  std::memset(x, 0, kBytes);
  RUN(host_pinned, x);
  CHECK(cudaFreeHost(x));
  std::vector<float> own(kCount, 3);
  CHECK(cudaHostRegister(own.data(), kBytes, cudaHostRegisterMapped));
  CHECK(cudaHostGetDevicePointer(&x, own.data(), 0));
  RUN(host_registered, x);
  CHECK(cudaHostUnregister(own.data()));

  // Of a large reservation, one page is usable, and one is mapped without access.
  const size_t page = 2 << 20;
  CUdeviceptr base;
  CUmemAllocationProp properties{
      CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_NONE, {CU_MEM_LOCATION_TYPE_DEVICE}};
  CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  DRIVER(cuMemAddressReserve, &base, 512 * page, 0, 0, 0);
  for (int i : {3, 4}) {
    CUmemGenericAllocationHandle memory;
    DRIVER(cuMemCreate, &memory, page, &properties, 0);
    DRIVER(cuMemMap, base + i * page, page, 0, memory, 0);
  }
  DRIVER(cuMemSetAccess, base + 3 * page, page, &access, 1);
  x = reinterpret_cast<float*>(base + 3 * page);
  CHECK(cudaMemset(x, 0, page));
  RUN(mapped, x);
  DRIVER(cuMemUnmap, base + 3 * page, 2 * page);

  const float chosen[3] = {1, 2, 3.5f};
  CHECK(cudaMemcpyToSymbol(weights, chosen, sizeof chosen));
  CHECK(cudaGetSymbolAddress(reinterpret_cast<void**>(&x), totals));
  for (int i = 0; i < 2; ++i) RUN(globals, x);

  Holder holder{fresh(), 7}, *on_device;
  CHECK(cudaMalloc(&on_device, sizeof holder));
  CHECK(cudaMemcpy(on_device, &holder, sizeof holder, cudaMemcpyHostToDevice));
  stored_pointer<<<kBlocks, 256>>>(on_device, Holder{nullptr, 7});
  report("stored_pointer", holder.stored);
}

void kinds_of_launch() {
  float* x = fresh();
  void* arguments[] = {&x};
  CHECK(cudaLaunchCooperativeKernel(reinterpret_cast<void*>(cooperative), kBlocks, 256, arguments));
  report("cooperative", x);

  int major;
  CHECK(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0));
  if (major >= 9) {
    cudaLaunchAttribute cluster{cudaLaunchAttributeClusterDimension};
    cluster.val.clusterDim = {2, 1, 1};
    cudaLaunchConfig_t config{kBlocks, 256, 0, 0, &cluster, 1};
    CHECK(cudaLaunchKernelEx(&config, clustered, x));
    report("clustered", x);

    float* tensor = fresh();
    CUtensorMap map;
    cuuint64_t length = kCount, no_stride = 0;
    cuuint32_t box = 256, step = 1;
    DRIVER(cuTensorMapEncodeTiled, &map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 1, tensor, &length,
           &no_stride, &box, &step, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
           CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    tensor_mapped<<<kBlocks, 256>>>(map, x);
    report("tensor_mapped", tensor);
  }

  CHECK(cudaFuncSetAttribute(large_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, 62 << 10));
  CHECK(cudaFuncSetAttribute(large_shared, cudaFuncAttributePreferredSharedMemoryCarveout, 75));
  large_shared<<<kBlocks, 256, 62 << 10>>>(x);
  report("large_shared", x);
  CHECK(cudaFuncSetCacheConfig(cache_preference, cudaFuncCachePreferL1));
  RUN(cache_preference, x);

  for (int threads : {64, 1024, 64}) shapes<<<kCount / threads, threads>>>(x);
  report("shapes", x);
  shapes<<<1, 1024, 1 << 20>>>(x);
  std::printf("refused %d\n", cudaGetLastError() != cudaSuccess);

  cudaStream_t captured, other;
  cudaGraph_t graph;
  cudaGraphExec_t runnable;
  CHECK(cudaStreamCreateWithFlags(&captured, cudaStreamNonBlocking));
  CHECK(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
  CHECK(cudaStreamBeginCapture(captured, cudaStreamCaptureModeGlobal));
  float *y = x + kCount, *graph_owned;
  CHECK(cudaMallocAsync(&graph_owned, kBytes, captured));
  in_graph<<<kBlocks, 256, 0, captured>>>(x);
  during_capture<<<kBlocks, 256, 0, other>>>(y);
  CHECK(cudaFreeAsync(graph_owned, captured));
  CHECK(cudaStreamEndCapture(captured, &graph));
  CHECK(cudaGraphInstantiate(&runnable, graph));
  for (int i = 0; i < 3; ++i) CHECK(cudaGraphLaunch(runnable, captured));
  report("in_graph", x);

  std::vector<float*> buffers;
  std::vector<std::thread> threads;
  for (int i = 0; i < 4; ++i) buffers.push_back(fresh());
  CHECK(cudaDeviceSynchronize());
  // A thread that ends with work queued can deadlock driver 580. Under the recorder it must not.
  bool recorded = std::getenv("CUDA_INJECTION64_PATH");
  std::atomic<size_t> ended{0};
  for (size_t turn = 0; turn < buffers.size(); ++turn)
    threads.emplace_back([&, turn] {
      for (int i = 0; i < 50; ++i)
        in_thread<<<kBlocks, 256, 0, cudaStreamPerThread>>>(buffers[turn]);
      if (!recorded) CHECK(cudaStreamSynchronize(cudaStreamPerThread));
      while (!recorded && ended < turn) std::this_thread::yield();
    });
  for (std::thread& thread : threads) thread.join(), ++ended;
  for (float* buffer : buffers) report("in_thread", buffer);
}

void kinds_of_code() {
  float* x = fresh();
  struct {
    unsigned amount;
    float* x;
  } packed{0x40400000, x};
  size_t size = sizeof packed;
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                   CU_LAUNCH_PARAM_END};
  auto run = [&](const char* name, CUfunction function) {
    packed.amount += 0x100000;
    DRIVER(cuLaunchKernel, function, 1, 1, 1, 256, 1, 1, 0, 0, nullptr, extra);
    report(name, x);
  };
  CUmodule module;
  CUfunction function;
  CUjit_option options[] = {CU_JIT_MAX_REGISTERS, CU_JIT_CACHE_MODE};
  void* values[] = {reinterpret_cast<void*>(40), reinterpret_cast<void*>(CU_JIT_CACHE_OPTION_CG)};
  DRIVER(cuModuleLoadDataEx, &module, ptx("jitted").c_str(), 2, options, values);
  DRIVER(cuModuleGetFunction, &function, module, "jitted");
  run("jitted", function);
  DRIVER(cuModuleUnload, module);

  CUlinkState link;
  void* cubin;
  std::string text = ptx("linked");
  DRIVER(cuLinkCreate, 0, nullptr, nullptr, &link);
  DRIVER(cuLinkAddData, link, CU_JIT_INPUT_PTX, text.data(), text.size() + 1, "", 0, nullptr,
         nullptr);
  DRIVER(cuLinkComplete, link, &cubin, nullptr);
  DRIVER(cuModuleLoadData, &module, cubin);
  DRIVER(cuLinkDestroy, link);
  DRIVER(cuModuleGetFunction, &function, module, "linked");
  run("linked", function);

  CUlibrary library;
  CUkernel kernel;
  DRIVER(cuLibraryLoadData, &library, ptx("from_library").c_str(), nullptr, nullptr, 0, nullptr,
         nullptr, 0);
  DRIVER(cuLibraryGetKernel, &kernel, library, "from_library");
  DRIVER(cuKernelGetFunction, &function, kernel);
  run("from_library", function);

  // The array has room to spare, and what is left there is a kernel of another library.
  CUkernel kernels[2] = {nullptr, kernel};
  DRIVER(cuLibraryLoadData, &library, ptx("enumerated").c_str(), nullptr, nullptr, 0, nullptr,
         nullptr, 0);
  DRIVER(cuLibraryEnumerateKernels, kernels, 2, library);
  run("enumerated", reinterpret_cast<CUfunction>(kernels[0]));
  run("from_library", reinterpret_cast<CUfunction>(kernel));

  // A CUkernel runs in the context of its stream: first with none current, then in a green one.
  auto run_in = [&](const char* name, CUstream stream, bool with_context) {
    CUcontext context;
    DRIVER(cuLibraryLoadData, &library, ptx(name).c_str(), nullptr, nullptr, 0, nullptr, nullptr,
           0);
    DRIVER(cuLibraryGetKernel, &kernel, library, name);
    if (!with_context) DRIVER(cuCtxPopCurrent, &context);
    packed.amount += 0x100000;
    DRIVER(cuLaunchKernel, reinterpret_cast<CUfunction>(kernel), 1, 1, 1, 256, 1, 1, 0, stream,
           nullptr, extra);
    if (!with_context) DRIVER(cuCtxPushCurrent, context);
    DRIVER(cuStreamSynchronize, stream);
    report(name, x);
  };
  CUstream stream;
  DRIVER(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  run_in("without_context", stream, false);
  CUdevResource whole;
  CUdevResourceDesc share;
  CUgreenCtx green;
  DRIVER(cuDeviceGetDevResource, 0, &whole, CU_DEV_RESOURCE_TYPE_SM);
  DRIVER(cuDevResourceGenerateDesc, &share, &whole, 1);
  DRIVER(cuGreenCtxCreate, &green, share, 0, CU_GREEN_CTX_DEFAULT_STREAM);
  DRIVER(cuGreenCtxStreamCreate, &stream, green, CU_STREAM_NON_BLOCKING, 0);
  run_in("in_green_context", stream, true);
  DRIVER(cuStreamDestroy, stream);
  DRIVER(cuGreenCtxDestroy, green);
}

void hard_to_verify() {
  float* x = fresh();
  RUN(idle, x);
  RUN(zeros, x);
  atomics<<<200, 256>>>(x);
  racing<<<4000, 256>>>(reinterpret_cast<int*>(x + 4));
  x = fresh();
  cudaResourceDesc source{cudaResourceTypeLinear};
  source.res.linear = {fresh(), cudaCreateChannelDesc<float>(), kBytes};
  cudaTextureDesc reading{};
  cudaTextureObject_t texture;
  CHECK(cudaCreateTextureObject(&texture, &source, &reading, nullptr));
  textured<<<kBlocks, 256>>>(texture, x);
  report("textured", x);
}

int main(int, char** arguments) {
  alarm(40);  // a deadlock becomes a failure
  if (!std::strcmp(arguments[1], "child")) {
    float* x = fresh();
    RUN(in_child, x);
    return 0;
  }
  fresh();
  kinds_of_memory();
  kinds_of_launch();
  kinds_of_code();
  hard_to_verify();
  if (fork() == 0) execl(arguments[0], arguments[0], "child", nullptr);
  wait(nullptr);
  CHECK(cudaDeviceReset());
  float* x = fresh();
  RUN(after_reset, x);
  return std::atoi(arguments[1]);
}
