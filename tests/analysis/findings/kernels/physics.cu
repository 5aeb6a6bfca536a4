// What relocatable.cu calls.

namespace physics {
__device__ float elsewhere(float x) { return x * x; }
__device__ void fill(float *values) { values[0] = values[5] = 1; }
}
