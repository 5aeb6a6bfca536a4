// Has the driver compile the module named by its argument, under a cap. Prints a checksum, and on
// standard error the registers that the kernel got.
#include <cuda.h>
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#define TEXT(name) #name
#define DRIVER(name, ...)                                                                  \
  if (((decltype(&name))dlsym(dlopen("libcuda.so.1", RTLD_NOW), TEXT(name)))(__VA_ARGS__)) \
  std::fprintf(stderr, "%s failed\n", #name), std::exit(1)

int main(int, char** arguments) {
  std::ifstream file(arguments[1], std::ios::binary);
  std::string image(std::istreambuf_iterator<char>(file), {});
  CUcontext context;
  CUmodule module;
  CUfunction mix;
  CUjit_option keys[] = {CU_JIT_MAX_REGISTERS, CU_JIT_OPTIMIZATION_LEVEL};
  void* settings[] = {reinterpret_cast<void*>(40), reinterpret_cast<void*>(4)};
  DRIVER(cuInit, 0);
  DRIVER(cuDevicePrimaryCtxRetain, &context, 0);
  DRIVER(cuCtxSetCurrent, context);
  DRIVER(cuModuleLoadDataEx, &module, image.c_str(), 2, keys, settings);
  DRIVER(cuModuleGetFunction, &mix, module, "mix");

  int registers;
  DRIVER(cuFuncGetAttribute, &registers, CU_FUNC_ATTRIBUTE_NUM_REGS, mix);
  std::fprintf(stderr, "%d\n", registers);

  int count = 1024 * 128, rounds = 30;
  std::vector<float> values(60 * count);
  for (size_t i = 0; i < values.size(); ++i) values[i] = i * 2654435761u % 1009;
  CUdeviceptr x;
  DRIVER(cuMemAlloc, &x, values.size() * sizeof(float));
  DRIVER(cuMemcpyHtoD, x, values.data(), values.size() * sizeof(float));
  void* parameters[] = {&x, &count, &rounds};
  for (int i = 0; i < 8; ++i)
    DRIVER(cuLaunchKernel, mix, count / 128, 1, 1, 128, 1, 1, 0, nullptr, parameters, nullptr);
  DRIVER(cuMemcpyDtoH, values.data(), x, values.size() * sizeof(float));
  double sum = 0;
  for (size_t i = 0; i < values.size(); ++i) sum += values[i] * (i % 11 + 1.0);
  std::printf("%.17g\n", sum);
}
