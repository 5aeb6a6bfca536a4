#include <cub/block/block_load.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_store.cuh>

constexpr int THREADS = 128;
constexpr int PAIRS_PER_THREAD = 20;
using Word = unsigned long long;

__global__ void __launch_bounds__(THREADS) sort_pairs(Word* all_keys, Word* all_values) {
    using Sort = cub::BlockRadixSort<Word, THREADS, PAIRS_PER_THREAD, Word>;
    __shared__ Sort::TempStorage storage;
    const int start = blockIdx.x * THREADS * PAIRS_PER_THREAD;
    Word keys[PAIRS_PER_THREAD];
    Word values[PAIRS_PER_THREAD];
    cub::LoadDirectStriped<THREADS>(threadIdx.x, all_keys + start, keys);
    cub::LoadDirectStriped<THREADS>(threadIdx.x, all_values + start, values);
    Sort(storage).SortBlockedToStriped(keys, values);
    cub::StoreDirectStriped<THREADS>(threadIdx.x, all_keys + start, keys);
    cub::StoreDirectStriped<THREADS>(threadIdx.x, all_values + start, values);
}
