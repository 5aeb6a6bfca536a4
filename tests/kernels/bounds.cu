// The ways a kernel can constrain its launch or its registers.

extern "C" __global__ void __maxnreg__(40) capped(float *data) { data[threadIdx.x] *= 2; }

extern "C" __global__ void __launch_bounds__(96, 3) bounded(float *data) {
    __shared__ float first;
    if (threadIdx.x == 0) first = data[0];
    __syncthreads();
    data[threadIdx.x] += first;
}
