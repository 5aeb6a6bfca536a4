#include "mix.cuh"

#define BLOCK 256

__global__ void plain(float* x, int rounds);

// plain(x, 1) { is only a comment; }
__global__ void plain(float* x, int rounds) {  // the simple one
  mix(x, rounds);
}

extern "C" __global__ __launch_bounds__((BLOCK), 1)
void bounded(double* x, int rounds) { mix(x, rounds); }

namespace {
__global__ void hidden(float* x, int rounds) { mix(x, rounds + 2); }
}  // namespace

int main() {
  plain<<<1, BLOCK>>>(nullptr, 1);
  bounded<<<1, BLOCK>>>(nullptr, 1);
  hidden<<<1, BLOCK>>>(nullptr, 1);
  physics::generic<float><<<1, BLOCK>>>(nullptr, 1);
  physics::generic<double><<<1, BLOCK>>>(nullptr, 1);
}
