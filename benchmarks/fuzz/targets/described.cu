// One of each kind of debug entry, under short names: every mutant is read whole.
struct B { char c; };
struct S : B { float v[2][2]; int f : 3; union { int i; S* p; }; };
typedef const S T;
__constant__ float w[2];

__device__ __forceinline__ float g(T& s) { return s.v[1][0]; }

extern "C" __global__ void k(float* o, int n) {
    S s;
    s.v[1][0] = w[n];
    for (int i = 0; i < n; ++i) o[i] = g(s);
}
