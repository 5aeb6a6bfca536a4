// Each case is compiled twice: by nvcc as a kernel, and by the host's compiler as a function.
// Where the device has an intrinsic, the host has a plain definition of the same thing.
#include <math.h>
#include <stdint.h>
#include <string.h>

#ifdef __CUDACC__
#include <cuda_fp16.h>
#define ENTRY extern "C" __global__
#define HELPER __device__
#define TABLE __constant__
#define EITHER(device, host) device
#define ROUNDED(mode, device, host) device
#else
#include <fenv.h>
#define ENTRY extern "C"
#define HELPER static
#define TABLE static const
#define EITHER(device, host) host
#define ROUNDED(mode, device, host) (fesetround(mode), host)
#endif

typedef uint32_t u32;
typedef uint64_t u64;

template <class To, class From> HELPER To as(From from) {
    To to = 0;
    memcpy(&to, &from, sizeof to < sizeof from ? sizeof to : sizeof from);
    return to;
}
// The sign and payload of a NaN differ between the machines.
HELPER u64 bits(float x) { return x != x ? 1 : as<u32>(x); }
HELPER u64 bits(double x) { return x != x ? 1 : as<u64>(x); }
template <class T> HELPER u64 bits(T x) { return (u64)x; }

#define CASE(name, T, ...)                             \
    ENTRY void name(u64* out, u64 x, u64 y, u64 z) {   \
        T a = as<T>(x), b = as<T>(y), c = as<T>(z);    \
        *out = bits(__VA_ARGS__);                      \
        EITHER(, fesetround(FE_TONEAREST));            \
    }

CASE(u32_arithmetic, u32, a * b + c - (a ^ ~b) + (a | c) * 7)
CASE(u32_division, u32, a / (b | 1) + a % (c | 1) * 3 + a / 7)
CASE(u32_shifts, u32, (a << (b & 31)) ^ (a >> (c & 31)) ^ (b << 7 | b >> 25))
CASE(u32_fields, u32, (a >> 5 & 0x3ff) + ((b & ~0xff00u) | (c << 8 & 0xff00)))
CASE(u32_counts, u32, EITHER(__popc(a) + 64 * __clz(b), __builtin_popcount(a) + 64 * (b ? __builtin_clz(b) : 32)))
CASE(u32_lowest, u32, EITHER(__ffs(a), __builtin_ffs(a)))
CASE(u32_high, u32, EITHER(__umulhi(a, b), (u32)((u64)a * b >> 32)))
CASE(u32_wide, u32, (u64)a * b + c)
CASE(u32_bytes, u32, EITHER(__byte_perm(a, b, 0x4123), (a >> 24 | (a >> 8 & 0xff00) | (a << 8 & 0xff0000) | b << 24)))
CASE(u32_funnel, u32, EITHER(__funnelshift_l(a, b, c), (u32)(((u64)b << 32 | a) << (c & 31) >> 32)))
CASE(u32_narrow_product, u32, EITHER(__umul24(a, b), (a & 0xffffff) * (b & 0xffffff)))
CASE(s32_division, int, a / (b >> 8 | 2) + a % (c >> 8 | 2) + a / 8 + b % 5)
CASE(s32_order, int, (a < b) + 2 * (b >= c && a != c) + 4 * ((u32)a > (u32)c) + (long)(a < c ? a : c) * 8)
CASE(s32_wide, int, (int64_t)a * b + (c >> (a & 31)))
CASE(s32_high, int, EITHER(__mulhi(a, b), (int)((int64_t)a * b >> 32)))
CASE(s32_narrow, int, (signed char)a * (short)b + (unsigned char)c + (short)(a >> 11))
CASE(s16_arithmetic, short, (short)(a * b + (c >> 3)) + (a > b ? a : b))
CASE(s64_arithmetic, int64_t, (u64)a * b + (c >> (a & 63)) + a / (b >> 8 | 2) + (a < c))
CASE(u64_high, u64, EITHER(__umul64hi(a, b), (u64)((unsigned __int128)a * b >> 64)))
CASE(u64_carries, u64, (u64)((((unsigned __int128)a << 64 | b) + ((unsigned __int128)b << 64 | c) - a) >> 64))
CASE(s64_to_float, int64_t, (float)a)
CASE(u64_to_double, u64, (double)a)
CASE(u64_to_float_down, u64, ROUNDED(FE_DOWNWARD, __ll2float_rd(a), (float)(int64_t)a))

CASE(f32_arithmetic, float, (a + b) * c - a / b)
CASE(f32_fused, float, fmaf(a, b, c))
CASE(f32_root, float, sqrtf(a))
CASE(f32_signs, float, copysignf(fabsf(a), b == b ? -b : 1))
CASE(f32_extremes, float, fminf(a, fmaxf(b, c)) + 0.0f)
CASE(f32_order, float, (a < b) + 2 * !(a >= c) + 4 * (b != c) + 8 * (a == a) + 16 * !!isinf(b))
CASE(f32_whole, float, bits(floorf(a)) ^ bits(ceilf(b)) << 8 ^ bits(rintf(c)) << 16 ^ bits(truncf(a)) << 32)
CASE(f32_to_int, float, EITHER((int)a, a != a ? 0 : a >= 0x1p31f ? INT32_MAX : a < -0x1p31f ? INT32_MIN : (int)a))
CASE(f32_saturated, float, EITHER(__saturatef(a), a > 1 ? 1.0f : a > 0 ? a : 0.0f))
CASE(f32_sum_down, float, ROUNDED(FE_DOWNWARD, __fadd_rd(a, b), a + b))
CASE(f32_product_up, float, ROUNDED(FE_UPWARD, __fmul_ru(a, b), a * b))
CASE(f32_fused_inwards, float, ROUNDED(FE_TOWARDZERO, __fmaf_rz(a, b, c), fmaf(a, b, c)))
CASE(f32_quotient_up, float, ROUNDED(FE_UPWARD, __fdiv_ru(a, b), a / b))
CASE(f32_root_down, float, ROUNDED(FE_DOWNWARD, __fsqrt_rd(a), sqrtf(a)))
CASE(f32_halves, float, EITHER(__half2float(__hadd(__float2half(a), __float2half(b))), (float)(_Float16)((float)(_Float16)a + (float)(_Float16)b)))
CASE(f64_arithmetic, double, (a - b) * c + a / c + sqrt(b))
CASE(f64_fused, double, fma(a, b, c))
CASE(f64_narrowed, double, (float)a)
CASE(f64_narrowed_up, double, ROUNDED(FE_UPWARD, __double2float_ru(a), (float)a))
CASE(f64_sum_inwards, double, ROUNDED(FE_TOWARDZERO, __dadd_rz(a, b), a + b))
CASE(f64_root_up, double, ROUNDED(FE_UPWARD, __dsqrt_ru(a), sqrt(a)))
CASE(f64_whole, double, round(a) + floor(b))

struct Mixed { char tag; short small; u32 words[3]; double real; };
TABLE u32 primes[8] = {2, 3, 5, 7, 11, 13, 17, 19};

HELPER __attribute__((noinline)) Mixed turn(Mixed m, u32* count) {
    *count += m.tag + m.small;
    return {(char)m.small, (short)m.words[2], {m.words[1], m.words[0], *count}, m.real + m.tag};
}
HELPER u64 structs(u32 a, u32 b) {
    Mixed m = turn(turn({(char)(a & 63), (short)b, {a, b, a ^ b}, 0.5}, &a), &b);
    return m.words[0] + 3 * m.words[2] + m.small + a + b;
}
HELPER u32 recurse(u32 n, u32 seed) {
    u32 kept[4] = {seed, seed * 3, seed ^ n, n};
    return n < 2 ? kept[seed & 3] : recurse(n - 1, seed >> 1) * 5 + recurse(n - 2, seed + 1) + kept[n & 3];
}
HELPER u32 sorted_bytes(u64 a, u32 b) {
    unsigned char bytes[8];
    memcpy(bytes, &a, 8);
    for (int i = 1; i < 8; i++)
        for (int j = i; j > 0 && bytes[j - 1] > bytes[j]; j--) {
            unsigned char moved = bytes[j];
            bytes[j] = bytes[j - 1], bytes[j - 1] = moved;
        }
    return bytes[b & 7] * primes[b >> 3 & 7];
}
HELPER u32 twice(u32 a) { return a * 2; }
HELPER u32 squared(u32 a) { return a * a; }
HELPER u32 choose(u32 a, u32 b) {
    u32 (*functions[2])(u32) = {twice, squared};
    switch (a % 7) {
        case 0: return functions[b & 1](b);
        case 1: b += 9;  // falls through
        case 2: return b ^ a;
        case 3: return functions[b >> 1 & 1](a);
        case 5: return ~b;
    }
    return 4;
}

CASE(u32_structs, u32, structs(a, b))
CASE(u32_recursion, u32, recurse(a % 6, b))
CASE(u64_local_bytes, u64, sorted_bytes(a, b))
CASE(u32_indirect, u32, choose(a, b))

ENTRY void library(double* out, double x) {
    out[0] = exp(x), out[1] = log(x), out[2] = sin(x * 1e9), out[3] = pow(x, 2.5), out[4] = atan(x);
}
