// Uses of the stack that are no spills. A kernel whose name starts with `silent` is a near miss.

#include <cstdio>

extern "C" __global__ void histogram(const int *keys, const float *in, float *out, int n) {
  float t[64];
  for (int k = 0; k < 64; ++k) t[k] = in[k * n + threadIdx.x];
  for (int i = 0; i < n; ++i) t[keys[i] & 63] += in[i];
  out[threadIdx.x] = t[keys[n] & 63];
}

template <typename T, int N> __device__ T pick(const T *in, int which) {
  T window[N];
  for (int k = 0; k < N; ++k) window[k] = in[k * blockDim.x + threadIdx.x] * T(k + 2);
  return window[which];
}

extern "C" __global__ void two_arrays(const double *in, const short *small, double *out, int a) {
  double chosen = pick<double, 24>(in, a + threadIdx.x);
  out[threadIdx.x] = chosen + pick<short, 40>(small, a - threadIdx.x);
}

extern "C" __global__ void lookup(const int *order, const float *f, float *out, int n) {
  const float weights[20] = {1.5f, 2.5f, 7.f,  9.f,  4.25f, 3.f, 8.f, 1.f, 11.f, 12.f,
                             0.5f, 6.5f, 17.f, 19.f, 5.25f, 2.f, 4.f, 6.f, 13.f, 14.f};
  float sum = 0;
  for (int k = 0; k < n; ++k) sum += weights[order[k]] * f[k];
  out[threadIdx.x] = sum;
}

__device__ float blend(const float *weights, const float *values, int first) {
  return weights[first] * values[first + 1];
}

extern "C" __global__ void through_pointer(const float *in, float *out, int first) {
  float samples[100] = {};
  samples[3] = in[threadIdx.x];
  out[threadIdx.x] = blend(in, samples, first);
}

extern "C" __global__ void rolled(const float *in, float *out, int n) {
  float acc[16] = {};
  for (int i = 0; i < n; ++i) {
#pragma unroll 1
    for (int k = 0; k < 16; ++k) acc[k] += in[i * 16 + k];
  }
  for (int k = 0; k < 16; ++k) out[k * n + threadIdx.x] = acc[k];
}

extern "C" __global__ void silent_unrolled(const float *in, float *out, int n) {
  float acc[16] = {};
  for (int i = 0; i < n; ++i)
    for (int k = 0; k < 16; ++k) acc[k] += in[i * 16 + k];
  for (int k = 0; k < 16; ++k) out[k * n + threadIdx.x] = acc[k];
}

extern "C" __global__ void silent_small(const float *in, float *out, int which) {
  float few[8];
  for (int k = 0; k < 8; ++k) few[k] = in[k * blockDim.x + threadIdx.x];
  out[threadIdx.x] = few[which];
}

struct Particle {
  float position[3], velocity[3];
  double mass;
};

__device__ __noinline__ void push(Particle *p, float dt) {
  for (int d = 0; d < 3; ++d) p->position[d] += p->velocity[d] * dt / p->mass;
}

extern "C" __global__ void escapes(Particle *all, float dt, int steps) {
  Particle p = all[threadIdx.x];
  for (int i = 0; i < steps; ++i) push(&p, dt);
  all[threadIdx.x] = p;
}

struct Accumulator {
  double sums[5];
  __device__ __noinline__ void add(double x, int bin) { sums[bin] += x; }
};

extern "C" __global__ void calls_member(const double *in, double *out, int bin) {
  Accumulator totals = {};
  totals.add(in[threadIdx.x], bin);
  out[threadIdx.x] = totals.sums[0] + totals.sums[4];
}

__device__ __forceinline__ void halve(Particle &p) { p.mass /= 2; }

extern "C" __global__ void silent_inlined(Particle *all) {
  Particle p = all[threadIdx.x];
  halve(p);
  all[threadIdx.x] = p;
}

struct Settings {
  float table[256];
};

__device__ __noinline__ float consult(const Settings &settings, int i) {
  return settings.table[i & 255];
}

extern "C" __global__ void copies(Settings settings, float *out) {
  out[threadIdx.x] = consult(settings, threadIdx.x);
}

extern "C" __global__ void silent_grid_constant(const __grid_constant__ Settings settings,
                                                float *out) {
  out[threadIdx.x] = consult(settings, threadIdx.x);
}

extern "C" __global__ void changes_parameter(Settings settings, float *out, int i) {
  settings.table[i] = out[0];
  out[threadIdx.x] = settings.table[threadIdx.x];
}

struct Row {
  double cells[20];
};

__device__ __noinline__ float by_value(Row row, int i) { return row.cells[i]; }

extern "C" __global__ void passes_by_value(const Row *all, float *out) {
  out[threadIdx.x] = by_value(all[blockIdx.x], threadIdx.x);
}

extern "C" __global__ void steered(const float *in, float *out, int n) {
  volatile float sum = 0, squares[2] = {};
  for (int i = 0; i < n; ++i) sum += in[i], squares[1] += in[i] * in[i];
  out[threadIdx.x] = sum / squares[1];
}

extern "C" __global__ void steered_index(const float *in, float *out) {
  volatile int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = in[i] * 2;
}

extern "C" __global__ void silent_volatile_memory(volatile int *flag, int *out) {
  __shared__ volatile int partial[32];
  volatile int *mine = flag + threadIdx.x;
  partial[threadIdx.x & 31] = *mine;  // volatile int in_a_comment;
  asm volatile("membar.cta;");
  out[threadIdx.x] = partial[0];
}

extern "C" __global__ void sine(double *x) { x[threadIdx.x] = sin(x[threadIdx.x]); }

extern "C" __global__ void silent_sinpi(double *x) { x[threadIdx.x] = sinpi(x[threadIdx.x]); }

extern "C" __global__ void prints(float *x) { printf("%f %d\n", x[0], threadIdx.x); }

__device__ int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
extern "C" __global__ void recurses(int *x) { x[0] = fib(x[1]); }

__device__ __noinline__ float descend(const float *tree, int node);
__device__ __noinline__ float visit(const float *tree, int node) {
  return tree[node] < 0 ? 1 : tree[node] * descend(tree, node);
}
__device__ __noinline__ float descend(const float *tree, int node) {
  return visit(tree, 2 * node) + visit(tree, 2 * node + 1);
}
extern "C" __global__ void recurses_mutually(float *tree) { tree[0] = visit(tree, threadIdx.x); }

// The compiler makes a loop of this.
__device__ int gcd(int a, int b) { return b ? gcd(b, a % b) : a; }
extern "C" __global__ void silent_tail_call(int *x) { x[0] = gcd(x[1], x[2]); }
