// Runs each `NAME=SIZE` on its command line, and prints the name and the seconds that it took.
#include <cuda_runtime.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <utility>
#include <vector>

constexpr int kThreads = 256, kBlocks = 1024, kKernels = 200;
// About 2, 10, 50 and 1,000 microseconds on an H100.
constexpr int kTiny = 1, kShort = 600, kMedium = 4500, kLong = 100'000;

template <int Number>
__global__ void advance(float* x, int steps, float rate) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float value = x[i];
#pragma unroll 8
  for (int step = 0; step < steps; ++step) value = value * rate + (i + Number + 1);
  x[i] = value;
}

__global__ void scramble(size_t* words, size_t count) {
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
    words[i] = size_t(words + i) * 0x9e3779b97f4a7c15;
}

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
  std::exit(1);
}

float* data;
cudaStream_t stream;

void launch(int steps, int blocks = kBlocks, float* x = data) {
  advance<0><<<blocks, kThreads, 0, stream>>>(x, steps, 0.5f);
}

template <int Steps, int Blocks = kBlocks>
void repeated(int launches) {
  for (int i = 0; i < launches; ++i) launch(Steps, Blocks);
}

template <int... Numbers>
auto all_kernels(std::integer_sequence<int, Numbers...>) {
  return std::vector<void (*)(float*, int, float)>{advance<Numbers>...};
}

void different_kernels(int launches) {
  auto kernels = all_kernels(std::make_integer_sequence<int, kKernels>());
  for (int i = 0; i < launches; ++i)
    kernels[i % kKernels]<<<kBlocks, kThreads, 0, stream>>>(data, kMedium, 0.5f);
}

// The other rows of its grid are there to make every shape new.
__global__ void first_row(float* x) {
  if (blockIdx.y == 0) x[blockIdx.x * blockDim.x + threadIdx.x] += 1;
}

void different_shapes(int launches) {
  for (int i = 0; i < launches; ++i)
    first_row<<<dim3(1 + i % kBlocks, 1 + i / kBlocks), kThreads, 0, stream>>>(data);
}

void in_a_graph(int launches) {
  constexpr int kNodes = 100;
  cudaGraph_t graph;
  cudaGraphExec_t runnable;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  repeated<kShort>(kNodes);
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiate(&runnable, graph));
  for (int i = 0; i < launches / kNodes; ++i) check(cudaGraphLaunch(runnable, stream));
}

template <bool Pooled>
void allocating(int launches) {
  constexpr size_t kBytes = kBlocks * kThreads * sizeof(float);
  for (int i = 0; i < launches; ++i) {
    float* x;
    check(Pooled ? cudaMallocAsync(&x, kBytes, stream) : cudaMalloc(&x, kBytes));
    check(cudaMemsetAsync(x, 0, kBytes, stream));
    launch(kShort, kBlocks, x);
    check(Pooled ? cudaFreeAsync(x, stream) : cudaFree(x));
  }
}

// No two chunks of it are alike, so all of it is stored.
template <size_t PieceBytes>
void holding(int mebibytes) {
  for (size_t held = 0; held < size_t(mebibytes) << 20; held += PieceBytes) {
    size_t* words;
    check(cudaMalloc(&words, PieceBytes));
    scramble<<<kBlocks, kThreads, 0, stream>>>(words, PieceBytes / sizeof *words);
  }
  different_shapes(2);
}

int main(int count, char** arguments) {
  const std::map<std::string, void (*)(int)> workloads = {
      {"empty", repeated<kTiny, 1>},   {"short", repeated<kShort>},
      {"medium", repeated<kMedium>},   {"long", repeated<kLong>},
      {"kernels", different_kernels},  {"shapes", different_shapes},
      {"graph", in_a_graph},           {"malloc", allocating<false>},
      {"pool", allocating<true>},      {"large", holding<(64 << 20)>},
      {"small", holding<(256 << 10)>},
  };
  check(cudaStreamCreate(&stream));
  check(cudaMalloc(&data, kBlocks * kThreads * sizeof(float)));
  check(cudaMemset(data, 0, kBlocks * kThreads * sizeof(float)));
  repeated<kLong>(20);  // brings the clocks up
  check(cudaDeviceSynchronize());
  for (int i = 1; i < count; ++i) {
    std::string argument = arguments[i], name = argument.substr(0, argument.find('='));
    int size = std::stoi(argument.substr(name.size() + 1));
    auto started = std::chrono::steady_clock::now();
    workloads.at(name)(size);
    check(cudaDeviceSynchronize());
    check(cudaGetLastError());
    std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - started;
    std::printf("%s %.6f\n", name.c_str(), seconds.count());
  }
}
