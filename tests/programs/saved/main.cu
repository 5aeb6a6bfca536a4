#include "table.h"

// NOTE
extern "C" __global__ void lookup(const int *order, float *out, int n) {
    /* NOTE */ float bias = out[0];  // regwise: park
    float sum = weigh(order, n);  // NOTE
    out[threadIdx.x] = sum * bias;
}
