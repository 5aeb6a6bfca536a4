// Settings that ptxas drops. A kernel whose name starts with `silent` is a near miss.

__device__ __forceinline__ void specialise(float *x) {
  if (threadIdx.x < 128) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    x[0] = 1;
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    x[1] = 2;
  }
}

extern "C" __global__ void __launch_bounds__(384) no_minimum(float *x) { specialise(x); }
extern "C" __global__ void __launch_bounds__(384, 1) silent_minimum(float *x) { specialise(x); }

__device__ __forceinline__ void multiply(float (&d)[4], unsigned long long a, unsigned long long b) {
  asm volatile("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0,%1,%2,%3},%4,%5,1,1,1,0,0;"
               : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
               : "l"(a), "l"(b));
}

template <bool TOUCH> __device__ void pipeline(float *x, unsigned long long a, unsigned long long b) {
  float d[4] = {};
  asm volatile("wgmma.fence.sync.aligned;");
  multiply(d, a, b);
  if (TOUCH) d[0] *= x[0];
  multiply(d, a + 4, b);
  asm volatile("wgmma.commit_group.sync.aligned;");
  asm volatile("wgmma.wait_group.sync.aligned 0;"
               : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])::"memory");
  x[threadIdx.x] = d[0] + d[1] + d[2] + d[3];
}

extern "C" __global__ void serialised(float *x, unsigned long long a, unsigned long long b) {
  pipeline<true>(x, a, b);
}

extern "C" __global__ void silent_pipelined(float *x, unsigned long long a, unsigned long long b) {
  pipeline<false>(x, a, b);
}
