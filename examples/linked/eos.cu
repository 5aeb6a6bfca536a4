// What step.cu calls. It holds a value for every species at once.

constexpr int SPECIES = 40;

__device__ double pressure(const double *fractions, int rounds) {
    double partial[SPECIES], total = 0;
    for (int s = 0; s < SPECIES; ++s) partial[s] = fractions[s];
#pragma unroll 1
    for (int round = 0; round < rounds; ++round)
        for (int s = 0; s < SPECIES; ++s) partial[s] += 0.1 * partial[(s + 7) % SPECIES];
    for (int s = 0; s < SPECIES; ++s) total += partial[s];
    return total;
}
