// What the guide's two timed programs share: a checked launch, and its median time.

#pragma once

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int BLOCK = 256;

inline void check(cudaError_t status) {
    if (status == cudaSuccess) return;
    fprintf(stderr, "CUDA error: %s\n", cudaGetErrorString(status));
    exit(1);
}

// Prints the GPU's name, and returns how many multiprocessors it has.
inline int introduce_gpu() {
    cudaDeviceProp gpu;
    check(cudaGetDeviceProperties(&gpu, 0));
    printf("%s, nvcc %d.%d\n", gpu.name, __CUDACC_VER_MAJOR__, __CUDACC_VER_MINOR__);
    return gpu.multiProcessorCount;
}

// Runs a kernel that writes one float for each thread, prints its time, and returns what it wrote.
inline std::vector<float> run(const char *name, void (*kernel)(float *, int), int blocks,
                              int steps) {
    std::vector<float> results(blocks * BLOCK), times(21);
    const size_t bytes = results.size() * sizeof(float);
    float *out;
    cudaEvent_t start, stop;
    check(cudaMalloc(&out, bytes));
    check(cudaEventCreate(&start));
    check(cudaEventCreate(&stop));
    for (float &time : times) {
        check(cudaEventRecord(start));
        kernel<<<blocks, BLOCK>>>(out, steps);
        check(cudaGetLastError());
        check(cudaEventRecord(stop));
        check(cudaEventSynchronize(stop));
        check(cudaEventElapsedTime(&time, start, stop));
    }
    check(cudaMemcpy(results.data(), out, bytes, cudaMemcpyDeviceToHost));
    check(cudaEventDestroy(start));
    check(cudaEventDestroy(stop));
    check(cudaFree(out));

    cudaFuncAttributes used;
    check(cudaFuncGetAttributes(&used, kernel));
    std::sort(times.begin(), times.end());
    printf("%-20s %7.3f ms %4d registers %4zu B local %6zu B shared\n", name,
           times[times.size() / 2], used.numRegs, used.localSizeBytes, used.sharedSizeBytes);
    return results;
}

// Times can be compared only between kernels that did the same work.
inline void expect_same(const std::vector<float> &results, const std::vector<float> &expected) {
    if (results == expected) return;
    fprintf(stderr, "that kernel's results differ from those of the one it is compared with\n");
    exit(1);
}
