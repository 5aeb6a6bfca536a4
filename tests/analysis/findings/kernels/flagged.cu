// For -maxrregcount=40. A kernel whose name starts with `silent` is a near miss.

#include "work.cuh"

extern "C" __global__ void __launch_bounds__(256) overrides(float *data, int steps) {
  churn<60>(data, steps);
}

extern "C" __global__ void obeys(float *data, int steps) { churn<50>(data, steps); }

extern "C" __global__ void __launch_bounds__(256) silent_needs_less(float *data, int steps) {
  churn<10>(data, steps);
}
