// Which of these variables use registers?
//
//   regwise show examples/guide/vector_add.cu

__global__ void add(const float *a, const float *b, float *c, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float sum = a[i] + b[i];
    c[i] = sum;
}
