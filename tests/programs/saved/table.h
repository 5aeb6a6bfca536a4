#define WEIGHTS 20
#ifdef __CUDACC__
#define DEVICE __device__
#define GLOBAL
#else
#define DEVICE
#define GLOBAL global
#endif

// NOTE
static inline DEVICE float weigh(const GLOBAL int *order, int n) {
    float seen[WEIGHTS] = {0}, total = 0;
    for (int k = 0; k < n; ++k) {
        /* NOTE */ seen[order[k]] += k;  // NOTE
        total += seen[k % WEIGHTS];
    }
    return total;
}
