// The eight nearest of some points, for each of many. The list that a thread keeps is indexed at
// run time, so it lies in local memory.
//
//   nvcc -arch=sm_90 examples/nearest.cu -o nearest && regwise tune -- ./nearest

#include <cstdio>
#include <vector>

constexpr int QUERIES = 1 << 20, POINTS = 256, KEPT = 8, BLOCK = 128;

__global__ void nearest(const float2 *queries, const float2 *points, float *sums) {
    int query = blockIdx.x * blockDim.x + threadIdx.x;
    float2 from = queries[query];
    float best[KEPT];
    int count = 0;
    for (int point = 0; point < POINTS; ++point) {
        float dx = points[point].x - from.x, dy = points[point].y - from.y;
        float distance = dx * dx + dy * dy;
        if (count == KEPT && distance >= best[KEPT - 1]) continue;
        int place = count < KEPT ? count++ : KEPT - 1;
        for (; place > 0 && best[place - 1] > distance; --place) best[place] = best[place - 1];
        best[place] = distance;
    }
    float sum = 0;
    for (int i = 0; i < KEPT; ++i) sum += best[i];
    sums[query] = sum;
}

int main() {
    std::vector<float2> places(QUERIES + POINTS);
    for (unsigned i = 0; i < places.size(); ++i)
        places[i] = {i * 2654435761u % 1009 / 1009.f, i * 2246822519u % 1013 / 1013.f};
    float2 *on_gpu;
    float *sums;
    cudaMalloc(&on_gpu, places.size() * sizeof(float2));
    cudaMalloc(&sums, QUERIES * sizeof(float));
    cudaMemcpy(on_gpu, places.data(), places.size() * sizeof(float2), cudaMemcpyHostToDevice);
    nearest<<<QUERIES / BLOCK, BLOCK>>>(on_gpu, on_gpu + QUERIES, sums);
    std::vector<float> found(QUERIES);
    cudaError_t status =
        cudaMemcpy(found.data(), sums, QUERIES * sizeof(float), cudaMemcpyDeviceToHost);
    double checksum = 0;
    for (float sum : found) checksum += sum;
    std::printf("%s, checksum %.17g\n", cudaGetErrorString(status), checksum);
    return status;
}
