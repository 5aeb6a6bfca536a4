#include "table.h"

// NOTE
kernel void lookup(const global int *order, global float *out, int n) {
    /* NOTE */ float bias = out[0];  // regwise: park
    float sum = weigh(order, n);  // NOTE
    out[get_global_id(0)] = sum * bias;
}
