// Calls through pointers, whose saves outweigh what the kernel spills itself.

__device__ __noinline__ float first(float x) { return x * x; }
__device__ float (*const table[])(float) = {first, nullptr};
__device__ __noinline__ float outer(float (*f)(float), const float *data) {
  float held[16], sum = 0;
  for (int k = 0; k < 16; ++k) held[k] = data[k];
  float y = f(held[0]);
  for (int k = 0; k < 16; ++k) sum += held[k] * y;
  return sum;
}
__device__ float (*volatile outers[])(float (*)(float), const float *) = {outer};
extern "C" __global__ void __maxnreg__(40) saves(float *data, int which) {
  float kept[24];
  for (int k = 0; k < 24; ++k) kept[k] = data[32 * k + threadIdx.x];
  float y = outers[0](table[which], data);
  for (int k = 0; k < 24; ++k) data[32 * k + threadIdx.x] = kept[k] * y;
}
