/* Sixteen bytes at a time on any processor, and the switch for the kernels that have an AVX2 twin. */
#pragma once
#include "common.h"

typedef u8 Bytes16 __attribute__((vector_size(16)));

static inline Bytes16 load128(const u8 *p) { Bytes16 v; memcpy(&v, p, 16); return v; }

#ifdef __x86_64__
#include <immintrin.h>

/* A bit for each byte of a comparison's result. */
static inline u32 bits_of(Bytes16 hits) { return (u32)_mm_movemask_epi8((__m128i)hits); }

#define AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))
extern int uses_avx2;

typedef struct { __m256i low, high; } Bytes64;

AVX2 static inline Bytes64 load512(const u8 *p) {
    return (Bytes64){_mm256_loadu_si256((const __m256i *)p), _mm256_loadu_si256((const __m256i *)(p + 32))};
}

/* A bit for each byte that is `mark`. */
AVX2 static inline u64 places_of(Bytes64 bytes, u8 mark) {
    const __m256i marks = _mm256_set1_epi8((char)mark);
    return (u32)_mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes.low, marks)) |
           (u64)(u32)_mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes.high, marks)) << 32;
}

/* A bit for each byte from `first` to `last`. */
AVX2 static inline u64 places_within(Bytes64 bytes, u8 first, u8 last) {
    const __m256i start = _mm256_set1_epi8((char)first), span = _mm256_set1_epi8((char)(last - first));
    return places_of((Bytes64){_mm256_subs_epu8(_mm256_sub_epi8(bytes.low, start), span),
                               _mm256_subs_epu8(_mm256_sub_epi8(bytes.high, start), span)}, 0);
}
#else
static inline u32 bits_of(Bytes16 hits) {
    u64 halves[2];
    memcpy(halves, &hits, 16);
    const u64 one_each = 0x8040201008040201ULL, ones = 0x0101010101010101ULL;
    return (u32)((halves[0] & one_each) * ones >> 56 | (halves[1] & one_each) * ones >> 56 << 8);
}
#endif

/* The first `mark` or line end from `p`, or else `end`. */
static inline const u8 *find_mark(const u8 *p, const u8 *end, u8 mark) {
    for (; end - p >= 16; p += 16) {
        Bytes16 bytes = load128(p);
        u32 hits = bits_of((Bytes16)((bytes == mark) | (bytes == '\n') | (bytes == '\r')));
        if (hits) return p + __builtin_ctz(hits);
    }
    while (p < end && *p != mark && !is_line_end(*p)) p++;
    return p;
}

/* How many of 32 bytes are the same at both places, before one that is not. */
static inline u32 same_bytes(const u8 *a, const u8 *b) {
    u64 low = bits_of((Bytes16)(load128(a) == load128(b))), high = bits_of((Bytes16)(load128(a + 16) == load128(b + 16)));
    return __builtin_ctzll(~(low | high << 16));
}
