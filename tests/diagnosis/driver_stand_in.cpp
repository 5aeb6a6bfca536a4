// The few driver calls that list GPUs, answered from the environment, with cuda.h's own constants.
#include <cstdio>
#include <cstdlib>
#include <cuda.h>

static int setting(const char *name) { return std::atoi(std::getenv(name)); }

CUresult cuInit(unsigned) { return setting("GPU_ARCH") ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE; }
CUresult cuDriverGetVersion(int *version) { return *version = setting("DRIVER"), CUDA_SUCCESS; }
CUresult cuDeviceGetCount(int *count) { return *count = 1, CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice *device, int ordinal) { return *device = ordinal, CUDA_SUCCESS; }
CUresult cuGetErrorString(CUresult, const char **text) { return *text = "no device", CUDA_SUCCESS; }

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice) {
    *uuid = {};
    std::snprintf(uuid->bytes, sizeof uuid->bytes, "%s", std::getenv("GPU_UUID"));
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice) {
    std::snprintf(name, size, "Test [bold]GPU");
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice) {
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = setting("GPU_ARCH") / 10; break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = setting("GPU_ARCH") % 10; break;
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: *value = 1 << 25; break;
    default: return CUDA_ERROR_INVALID_VALUE;
    }
    return CUDA_SUCCESS;
}
