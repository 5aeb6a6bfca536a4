// Every sum is live all round the loop, so ptxas has no choice but to hold them.
template <int SUMS>
__global__ void held(double* data, int rounds) {
    double sums[SUMS];
    for (int i = 0; i < SUMS; ++i) sums[i] = data[threadIdx.x + 32 * i];
#pragma unroll 1
    for (int round = 0; round < rounds; ++round)
        for (int i = 0; i < SUMS; ++i) sums[i] += sums[(i + 1) % SUMS];
    for (int i = 0; i < SUMS; ++i) data[threadIdx.x + 32 * i] = sums[i];
}

template __global__ void held<40>(double*, int);
template __global__ void held<90>(double*, int);
