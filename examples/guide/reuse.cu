// Does it help to reuse a variable, or to end its scope early? One kernel, written three ways.
//
//   regwise show examples/guide/reuse.cu

__global__ void fresh(const float4 *in, float *out) {
    float4 position = in[threadIdx.x];
    float distance = position.x * position.x + position.y * position.y + position.z * position.z;
    float potential = position.w * rsqrtf(distance);
    float4 velocity = in[threadIdx.x + 1024];
    float speed = velocity.x * velocity.x + velocity.y * velocity.y + velocity.z * velocity.z;
    float energy = fmaf(velocity.w, speed, potential);
    out[threadIdx.x] = energy;
}

__global__ void reused(const float4 *in, float *out) {
    float4 v = in[threadIdx.x];
    float t = v.x * v.x + v.y * v.y + v.z * v.z;
    float energy = v.w * rsqrtf(t);
    v = in[threadIdx.x + 1024];
    t = v.x * v.x + v.y * v.y + v.z * v.z;
    energy = fmaf(v.w, t, energy);
    out[threadIdx.x] = energy;
}

__global__ void scoped(const float4 *in, float *out) {
    float energy;
    {
        float4 position = in[threadIdx.x];
        float distance =
            position.x * position.x + position.y * position.y + position.z * position.z;
        energy = position.w * rsqrtf(distance);
    }
    {
        float4 velocity = in[threadIdx.x + 1024];
        float speed = velocity.x * velocity.x + velocity.y * velocity.y + velocity.z * velocity.z;
        energy = fmaf(velocity.w, speed, energy);
    }
    out[threadIdx.x] = energy;
}
