__device__ __forceinline__ float blend(float left, float right) {
    float gap = left - right;  // the inlined line
    return fmaf(gap, left, right);
}
