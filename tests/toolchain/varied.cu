// Each part reacts to some flag: arithmetic modes, macros, the target, and the list of all targets.
#include <cassert>

#ifndef SCALE
#define SCALE 2
#endif

template <int... Targets> __global__ void listed(float *data) {
    assert(data);
    data[0] = sinf(data[1]) / data[2] * SCALE + sqrtf(data[3]);
#ifdef __CUDA_ARCH__
    data[4] = __CUDA_ARCH__;
#endif
}

namespace {
__global__ void hidden(float *data) { data[0] *= data[1]; }
}

void launch(float *data) {
    listed<__CUDA_ARCH_LIST__><<<1, 1>>>(data);
    hidden<<<1, 1>>>(data);
}
