// The inner loop of a matrix product, in which ptxas works hardest to avoid bank conflicts.

template <class Real, int N> __device__ __forceinline__ void accumulate(Real *data, int steps) {
    Real sums[N][N] = {}, left[N], right[N];
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
        for (int i = 0; i < N; ++i) {
            left[i] = data[step * 64 + threadIdx.x + i];
            right[i] = data[step * 96 + threadIdx.y + i];
        }
        for (int i = 0; i < N; ++i)
            for (int j = 0; j < N; ++j) sums[i][j] += left[i] * right[j];
    }
    for (int i = 0; i < N; ++i)
        for (int j = 0; j < N; ++j) data[threadIdx.x * N * N + i * N + j] = sums[i][j] + sums[0][i];
}

extern "C" __global__ void floats(float *data, int steps) { accumulate<float, 8>(data, steps); }
extern "C" __global__ void doubles(double *data, int steps) { accumulate<double, 4>(data, steps); }
