/* Shared by all kernels. Arguments are pointers or int64_t, and results int64_t: see native.py. */
#pragma once
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__ || UINTPTR_MAX != UINT64_MAX
#error "Shardmill's kernels need a 64-bit little-endian machine"
#endif

typedef uint8_t u8;
typedef int32_t i32;
typedef uint32_t u32;
typedef int64_t i64;
typedef uint64_t u64;

#define LIKELY(x) __builtin_expect(!!(x), 1)
#define UNLIKELY(x) __builtin_expect(!!(x), 0)

static inline u64 load64(const u8 *p) { u64 v; memcpy(&v, p, 8); return v; }
static inline u32 load32(const u8 *p) { u32 v; memcpy(&v, p, 4); return v; }
static inline void store64(u8 *p, u64 v) { memcpy(p, &v, 8); }
static inline void store32(u8 *p, u32 v) { memcpy(p, &v, 4); }

/* As memcpy, with no call for the short cells that most are. Returns the end of the copy. */
static inline u8 *copy_short(u8 *out, const u8 *p, i64 size) {
    if (size < 4) {
        if (size) out[0] = p[0], out[size / 2] = p[size / 2], out[size - 1] = p[size - 1];
    } else if (size <= 8) store32(out, load32(p)), store32(out + size - 4, load32(p + size - 4));
    else if (size <= 16) store64(out, load64(p)), store64(out + size - 8, load64(p + size - 8));
    else memcpy(out, p, size);
    return out + size;
}

static inline int is_digit(u8 c) { return (u8)(c - '0') < 10; }
static inline int is_line_end(u8 c) { return c == '\n' || c == '\r'; }

/* A one-to-one scramble of 64 bits (SplitMix64's last step). Splits and shuffles depend on it. */
static inline u64 mix64(u64 x) {
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9ULL;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebULL;
    return x ^ (x >> 31);
}

i64 crc32c(const u8 *data, i64 size, i64 previous);
u64 fingerprint64(const u8 *data, u64 size);

/* The checksum as a TFRecord frame stores it. */
static inline u32 masked(u32 crc) { return ((crc >> 15) | (crc << 17)) + 0xa282ead8u; }
static inline u32 masked_crc32c(const u8 *data, i64 size) { return masked((u32)crc32c(data, size, 0)); }
