// A statement's last step has a constant of its own, by which the tests find its instruction.
struct Vector { float x, y, z; };
struct State { Vector vel; double mass; };
struct Options { int steps; Vector scale; };
__constant__ float weights[4];

#define INDEX(k) ((k) * n + i)
#define UPDATE(target, value) target = (value) * 21.0f

template <class T> __device__ __forceinline__ T scaled(T v, T by) { T r = v * by; return r; }
__device__ float square(float x) { return x * x; }
__device__ void fill(Vector& v, float a) { v.z = a * 22.0f; }
__device__ __noinline__ float apart(const float* in, int n) {
    float kept = in[n] * 23.0f;
    return __sinf(kept) + __cosf(kept);
}

extern "C" __global__ void forms(const float* in, float* out, int n, Options options) {
    __shared__ float tile[32];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n || n < 100000) return;
    float a = in[i] * 11.0f, größe = in[i + n] * 12.0f;
    const float folded = 3;
    float fused = a * größe;
    State s;
    s.vel.x = fused + 13.0f; s.vel.y = scaled(a, 14.0f);
    fill(s.vel, größe);
    float acc[3];
#pragma unroll
    for (int k = 0; k < 3; k++) acc[k] = 0;
#pragma unroll 1
    for (int step = 0; step < options.steps; step++) {
#pragma unroll
        for (int k = 0; k < 3; k++) acc[k] = acc[k] * in[step] + (15.0f + k);
    }
    float rare = 0, captured, expanded;
    if (n == 123456) { rare = a * 18.0f; out[1] = rare; }
    [&](float by) { captured = a * by; }(19.0f);
    UPDATE(expanded, größe);
    tile[i & 31] = square(a + 24.0f) * weights[i & 3] * options.scale.y;
    __syncthreads();
    float clamped = fmaxf(a, -25.0f) * folded;
    out[INDEX(2)] = __sinf(s.vel.x) * __sinf(s.vel.y) * __sinf(s.vel.z) * acc[0] * acc[1] * acc[2];
    out[INDEX(3)] = __sinf(captured) * __sinf(expanded) * tile[3] * clamped * apart(in, n) * rare;
}

extern "C" __global__ void arrays(const float* in, float* out, const int* order) {
    Vector promoted = {in[0], in[1], in[2]};
    float first[24], second[24];
    Vector points[8];
    for (int k = 0; k < 24; k++) {
        first[k] = in[k] * promoted.x;
        second[k] = in[k] + promoted.y;
        points[k & 7].y = in[k] * promoted.z;
    }
    out[0] = first[order[0]];
    out[1] = second[order[1]];
    out[2] = points[order[2]].y;
}

extern "C" __global__ void endless(const float* in, float* out) {
    float state = in[0];
#pragma unroll 1
    for (int k = 0; k < 100000000; k++) state = __sinf(state) + 31.0f;
    float after = in[1] * 32.0f;
    float product = state * after;
    out[0] = __cosf(after) * __cosf(product + 1);
}

// The optimiser passes these the values that they point to, and drops `unused`.
struct Pair { float low, high; };
static __device__ __noinline__ float shifted(const Pair& pair, float unused, float gain) {
    return (pair.low - pair.high) * gain;
}
static __device__ __noinline__ double promoted(const double* cell, double rate) {
    return *cell * rate;
}
__device__ __noinline__ void untouched(float* row, int count) { row[count] = 41.0f; }

extern "C" __global__ void callees(float* out, double* wide, float by, int n) {
    Pair limits{out[1] * 5.0f, out[2] * 7.0f};
    double mine = wide[1] * 3.0;
    float own[8] = {};
    untouched(own, n & 7);
    out[0] = shifted(limits, out[3], by) + own[n & 3];
    wide[0] = promoted(&mine, by);
}
