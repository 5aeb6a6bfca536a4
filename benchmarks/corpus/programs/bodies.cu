constexpr int TILE = 128;
constexpr int BODIES_PER_THREAD = 6;

struct Body {
    double x, y, z, mass;
};

__constant__ double softening;

__device__ double3 pull(const Body& on, const Body& from) {
    const double3 d = {from.x - on.x, from.y - on.y, from.z - on.z};
    const double scale = from.mass * pow(d.x * d.x + d.y * d.y + d.z * d.z + softening, -1.5);
    return {d.x * scale, d.y * scale, d.z * scale};
}

extern "C" __global__ void accelerate(const Body* bodies, double3* accelerations, int count) {
    __shared__ Body tile[TILE];
    const int first = (blockIdx.x * TILE + threadIdx.x) * BODIES_PER_THREAD;
    Body own[BODIES_PER_THREAD];
    double3 sums[BODIES_PER_THREAD] = {};
    for (int i = 0; i < BODIES_PER_THREAD; ++i) own[i] = bodies[first + i];
    for (int start = 0; start < count; start += TILE) {
        tile[threadIdx.x] = bodies[start + threadIdx.x];
        __syncthreads();
        for (const Body& other : tile) {
#pragma unroll
            for (int i = 0; i < BODIES_PER_THREAD; ++i) {
                const double3 a = pull(own[i], other);
                sums[i] = {sums[i].x + a.x, sums[i].y + a.y, sums[i].z + a.z};
            }
        }
        __syncthreads();
    }
    for (int i = 0; i < BODIES_PER_THREAD; ++i) accelerations[first + i] = sums[i];
}

extern "C" __global__ void report_escapes(const Body* bodies, double radius) {
    const Body body = bodies[blockIdx.x * blockDim.x + threadIdx.x];
    if (norm3d(body.x, body.y, body.z) > radius) printf("%g escaped\n", body.mass);
}
