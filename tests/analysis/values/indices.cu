// Index arithmetic of the kind that ptxas regroups: long sums with shared terms and constants.

#define AT(i, j, k) ((i) - first + ((j) - 2 * first) * nx + ((k) + halo) * nx * ny)

extern "C" __global__ void indices(const float *a, const float *b, float *out, int nx, int ny,
                                   int first, int halo, long plane) {
    int i = blockIdx.x * blockDim.x + threadIdx.x + first;
    int j = blockIdx.y * blockDim.y + threadIdx.y + first;
    int k = blockIdx.z + halo;
    float sum = 0;
#pragma unroll
    for (int d = -3; d <= 3; ++d) {
        sum += a[AT(i + d, j, k)] * b[AT(i, j + d, k) + plane];
        sum *= a[AT(i - d, j + d, k + 1) + 2 * plane] - b[3 * AT(i, j, k + d) + 1];
        sum += b[(i + d) * 5 + (j << 3) - halo * d] * a[plane * d + i + 7];
    }
    out[AT(i, j, k)] = sum;
}
