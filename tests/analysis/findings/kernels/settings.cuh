struct Settings {
  double table[32];
};

__device__ __noinline__ double consult(const Settings &s) { return s.table[threadIdx.x]; }

// The mangled name of each of these two depends on the folder that it is built in.
namespace {
__global__ void hidden(double *out, Settings s) {
	out[0] = consult(s);
}
}

static __global__ void
	internal(double *out,
	         const Settings s) {
	out[0] = consult(s);
}

template <typename T> __global__ void generic(double *out, T s) {
	out[0] = consult(s);
}

void *kernels[] = {(void *)hidden, (void *)internal, (void *)generic<Settings>};
