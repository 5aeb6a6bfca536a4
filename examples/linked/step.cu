// A kernel that needs few registers until it is linked with eos.cu.
//
//   regwise explain examples/linked/step.cu -- -rdc=true examples/linked/eos.cu

extern __device__ double pressure(const double *fractions, int rounds);

__global__ void step(const double *fractions, double *out, int rounds) {
    int cell = blockIdx.x * blockDim.x + threadIdx.x;
    out[cell] = pressure(fractions + 40 * cell, rounds);
}
