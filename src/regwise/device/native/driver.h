// The driver's functions, looked up in the copy of libcuda that the program has already loaded.
#pragma once

#include <cuda.h>
#include <dlfcn.h>

#include <chrono>
#include <stdexcept>
#include <string>
#include <thread>

namespace regwise {

// Why a launch got no snapshot, in words for the user.
struct Obstacle : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void* driver_symbol(const char* name) {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  void* symbol = library ? dlsym(library, name) : nullptr;
  if (!symbol) throw Obstacle(std::string("the driver is too old to have ") + name);
  return symbol;
}

// cuda.h renames many functions (cuMemAlloc to cuMemAlloc_v2), so the name is expanded first.
#define REGWISE_TEXT(name) #name
#define DRIVER(name)                                                          \
  ([] {                                                                       \
    static const auto found =                                                 \
        reinterpret_cast<decltype(&name)>(driver_symbol(REGWISE_TEXT(name))); \
    return found;                                                             \
  }())
#define WORKS(name, ...) (DRIVER(name)(__VA_ARGS__) == CUDA_SUCCESS)
#define MUST(name, ...) require(DRIVER(name)(__VA_ARGS__), #name)

inline void require(CUresult result, const char* call) {
  if (result == CUDA_SUCCESS) return;
  const char* words = "unknown error";
  DRIVER(cuGetErrorString)(result, &words);
  throw Obstacle(std::string(call) +
                 " failed in the recorder: " + (words ? words : "unknown error"));
}

constexpr std::chrono::seconds kPatience{10};

// Asks until the answer is other than CUDA_ERROR_NOT_READY, or patience runs out.
template <class Query>
CUresult patiently(Query query) {
  auto deadline = std::chrono::steady_clock::now() + kPatience;
  CUresult state;
  while ((state = query()) == CUDA_ERROR_NOT_READY && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  return state;
}

// Makes a context current for a while, unless it already is.
class InContext {
 public:
  InContext(CUcontext wanted, CUcontext current) : pushed_(wanted != current) {
    if (pushed_) MUST(cuCtxPushCurrent, wanted);
  }
  InContext(const InContext&) = delete;
  ~InContext() {
    CUcontext popped;
    if (pushed_) DRIVER(cuCtxPopCurrent)(&popped);
  }

 private:
  bool pushed_;
};

}  // namespace regwise
