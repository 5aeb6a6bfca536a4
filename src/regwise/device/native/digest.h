// The 128-bit digest that names a chunk of memory, computed alike on the GPU and on the host.
//
// It is a sum over 8-byte words, so that threads can add their parts in any order. Each term is a
// bijection of its word, keyed by the word's place and the chunk's size. Zero words add nothing,
// so memory that is all zero has the digest 0 and needs no file. It guards against accidents, not
// against an adversary. Recordings store these digests: changing this changes their format.
#pragma once

#ifdef __CUDACC__
#define REGWISE_ANYWHERE __host__ __device__
#else
#define REGWISE_ANYWHERE
#endif

namespace regwise {

using Word = unsigned long long;

struct Span {
  Word address, size;
};

struct Digest {
  Word low, high;

  REGWISE_ANYWHERE void add(Word word, Word index, Word size) {
    if (word == 0) return;
    Word place = index + (size << 32);
    low += mix(word + place * 0x9e3779b97f4a7c15, 0xbf58476d1ce4e5b9, 0x94d049bb133111eb);
    high += mix(word ^ place * 0xd1b54a32d192ed03, 0xff51afd7ed558ccd, 0xc4ceb9fe1a85ec53);
  }

  static REGWISE_ANYWHERE Word mix(Word x, Word first, Word second) {
    x = (x ^ x >> 31) * first;
    x = (x ^ x >> 29) * second;
    return x ^ x >> 32;
  }
};

// Word `index` of a span, padded with zeros past its end.
REGWISE_ANYWHERE inline Word word_at(Span span, Word index) {
  auto bytes = reinterpret_cast<const unsigned char*>(span.address) + 8 * index;
  Word left = span.size - 8 * index;
  if (left >= 8 && span.address % 8 == 0) return *reinterpret_cast<const Word*>(bytes);
  Word word = 0;
  for (Word i = 0; i < left && i < 8; ++i) word |= Word{bytes[i]} << 8 * i;
  return word;
}

}  // namespace regwise
