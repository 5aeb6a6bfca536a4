// The kernels that the recorder and the replay worker run beside the user's.
// `digest` and `copy` take a table: blockIdx.x picks its row, and gridDim.y blocks share the row.
#include "digest.h"

using namespace regwise;

struct Move {
  Word target, size, source;  // a source of 0 stands for zeros
};

__device__ Word first() { return blockIdx.y * blockDim.x + threadIdx.x; }
__device__ Word stride() { return gridDim.y * blockDim.x; }

// `digests` must start as zeros.
extern "C" __global__ void regwise_digest(const Span* spans, Digest* digests) {
  Span span = spans[blockIdx.x];
  Digest part{};
  for (Word i = first(); 8 * i < span.size; i += stride()) part.add(word_at(span, i), i, span.size);
  for (int lanes = 16; lanes; lanes /= 2) {
    part.low += __shfl_down_sync(~0u, part.low, lanes);
    part.high += __shfl_down_sync(~0u, part.high, lanes);
  }
  if (threadIdx.x % 32 == 0 && (part.low | part.high)) {
    atomicAdd(&digests[blockIdx.x].low, part.low);
    atomicAdd(&digests[blockIdx.x].high, part.high);
  }
}

template <class Unit>
__device__ void copy_units(Move move, Word from, Word to) {
  auto target = reinterpret_cast<Unit*>(move.target);
  auto source = reinterpret_cast<const Unit*>(move.source);
  for (Word i = from + first(); i < to; i += stride()) target[i] = source ? source[i] : Unit{};
}

extern "C" __global__ void regwise_copy(const Move* moves) {
  Move move = moves[blockIdx.x];
  Word wide = (move.target | move.source) % 16 == 0 ? move.size / 16 : 0;
  copy_units<uint4>(move, 0, wide);
  copy_units<unsigned char>(move, 16 * wide, move.size);
}

// Keeps the GPU busy while the host queues a timed launch, so that the host's delays are not timed.
extern "C" __global__ void regwise_wait(long long cycles) {
  for (long long start = clock64(); clock64() - start < cycles;) {
  }
}
