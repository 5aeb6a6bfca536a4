// Where does a struct live? One type, used in five ways.
//
//   regwise explain examples/guide/structs.cu

template <int N> struct Body {
    float mass;
    float moments[N];
};

template <int N> __device__ __forceinline__ Body<N> load(const float *data) {
    Body<N> body;
    body.mass = data[threadIdx.x];
#pragma unroll
    for (int i = 0; i < N; ++i) body.moments[i] = body.mass * data[threadIdx.x + 256 * (i + 1)];
    return body;
}

// Every member is named outright, so each is a value of its own, and the unused ones vanish.
__global__ void by_member(float *data) {
    Body<63> body = load<63>(data);
    data[threadIdx.x] = body.moments[2] - body.moments[9] * body.mass;
}

// Registers cannot be indexed.
__global__ void by_index(float *data, const int *order) {
    Body<63> body = load<63>(data);
    for (int k = 1; k < order[0]; ++k) body.moments[order[k]] += body.mass;
    data[threadIdx.x] = body.moments[order[threadIdx.x]] * body.mass;
}

// But ptxas may find it cheaper to pick among them with comparisons.
__global__ void small_by_index(float *data, const int *order) {
    Body<7> body = load<7>(data);
    data[threadIdx.x] = body.moments[order[threadIdx.x]] * body.mass;
}

__device__ __noinline__ void damp(Body<63> *body) {
#pragma unroll
    for (int i = 1; i < 63; ++i) body->moments[i] -= body->mass * body->moments[i - 1];
}

// Registers have no address to hand to a function that is not inlined.
__global__ void by_address(float *data) {
    Body<63> body = load<63>(data);
    damp(&body);
    data[threadIdx.x] = body.moments[62];
}

// A kernel's parameters are in constant memory, and are read from there.
__global__ void as_parameter(float *data, Body<63> body) {
    data[threadIdx.x] = body.moments[2] - body.moments[9] * data[threadIdx.x];
}
