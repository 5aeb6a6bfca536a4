// Prints CCCL's limits for each compute capability named on the command line, as 90.
#include <cstdio>
#include <cstdlib>
#include <cuda/devices>

int main(int count, char **arguments) {
    for (int i = 1; i < count; ++i) {
        const auto traits = cuda::arch_traits_for(cuda::compute_capability{std::atoi(arguments[i])});
        std::printf("%d %d %zu %zu %d\n", traits.max_warps_per_multiprocessor,
                    traits.max_blocks_per_multiprocessor,
                    traits.max_shared_memory_per_multiprocessor,
                    traits.reserved_shared_memory_per_block, traits.max_registers_per_multiprocessor);
    }
}
