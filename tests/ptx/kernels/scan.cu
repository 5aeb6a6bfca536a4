#include <cub/warp/warp_scan.cuh>

__global__ void scan(double* data) {
    __shared__ cub::WarpScan<double>::TempStorage storage;
    cub::WarpScan<double>(storage).InclusiveSum(data[threadIdx.x], data[threadIdx.x]);
}
