// A kernel that only makes objects still gets a copy of each of their virtual functions.

struct Shape {
    __device__ virtual float area(const float *x) const = 0;
};

struct Fan : Shape {
    __device__ float area(const float *x) const override {
        float blades[40], sum = 0;
#pragma unroll
        for (int i = 0; i < 40; ++i) blades[i] = x[i];
        for (int turn = 0; turn < x[40]; ++turn)
#pragma unroll
            for (int i = 0; i < 40; ++i) blades[i] += sum += blades[i] * sum;
        return sum;
    }
};

extern "C" __global__ void create(Shape **shapes) { shapes[threadIdx.x] = new Fan; }

extern "C" __global__ void measure(Shape **shapes, float *x) {
    x[threadIdx.x] = shapes[threadIdx.x]->area(x) + x[5];
}
