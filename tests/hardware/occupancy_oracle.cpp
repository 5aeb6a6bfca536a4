// Answers questions with NVIDIA's own calculator. The first line of input describes a device:
//   major minor warps shared_bytes reserved_shared_bytes
// Each further line is a question, and gets the resident blocks and the mask of limiting factors:
//   registers block shared_bytes barriers carve_out
#include <cstdio>
#include <cuda_occupancy.h>

int main() {
    cudaOccDeviceProp device;
    int warps;
    if (std::scanf("%d %d %d %zu %zu", &device.computeMajor, &device.computeMinor, &warps,
                   &device.sharedMemPerMultiprocessor, &device.reservedSharedMemPerBlock) != 5)
        return 1;
    device.warpSize = 32;
    device.maxThreadsPerBlock = 1024;
    device.maxThreadsPerMultiprocessor = 32 * warps;
    device.regsPerBlock = device.regsPerMultiprocessor = 64 * 1024;
    device.sharedMemPerBlock = 48 * 1024;
    device.sharedMemPerBlockOptin =
        device.sharedMemPerMultiprocessor - device.reservedSharedMemPerBlock;
    device.numSms = 1;

    cudaOccFuncAttributes kernel;
    kernel.maxThreadsPerBlock = 1024;
    kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
    cudaOccDeviceState state;
    int block;
    while (std::scanf("%d %d %zu %d %d", &kernel.numRegs, &block, &kernel.maxDynamicSharedSizeBytes,
                      &kernel.numBlockBarriers, &state.carveoutConfig) == 5) {
        cudaOccResult result;
        if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device, &kernel, &state, block,
                                                    kernel.maxDynamicSharedSizeBytes))
            return 2;
        std::printf("%d %u\n", result.activeBlocksPerMultiprocessor, result.limitingFactors);
    }
}
