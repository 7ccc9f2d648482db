/* The 64-bit HighwayHash under Riegeli's key, with which an ArrayRecord file checks its headers and its data. */
#include "common.h"
#include "processor.h"

typedef u64 Lanes __attribute__((vector_size(32)));
typedef u32 Halves __attribute__((vector_size(32)));
typedef u8 Bytes __attribute__((vector_size(32)));
typedef struct { Lanes v0, v1, mul0, mul1; } State;

#ifdef __clang__
#define SHUFFLED(Type, lanes, ...) (Lanes)__builtin_shufflevector((Type)(lanes), (Type)(lanes), __VA_ARGS__)
#else
#define SHUFFLED(Type, lanes, ...) (Lanes)__builtin_shuffle((Type)(lanes), (Type){__VA_ARGS__})
#endif
#define ZIPPED(lanes) \
    SHUFFLED(Bytes, lanes, 3, 12, 2, 5, 14, 1, 15, 0, 11, 4, 10, 13, 9, 6, 8, 7, \
             19, 28, 18, 21, 30, 17, 31, 16, 27, 20, 26, 29, 25, 22, 24, 23)
#define INLINE static inline __attribute__((always_inline))

INLINE void absorb(State *s, const void *packet) {
    Lanes lanes;
    memcpy(&lanes, packet, 32);
    s->v1 += s->mul0 + lanes;
    s->mul0 ^= (s->v1 & 0xffffffff) * (s->v0 >> 32);
    s->v0 += s->mul1;
    s->mul1 ^= (s->v0 & 0xffffffff) * (s->v1 >> 32);
    s->v0 += ZIPPED(s->v1);
    s->v1 += ZIPPED(s->v0);
}

/* The last 1 to 31 bytes. */
INLINE void absorb_rest(State *s, const u8 *rest, u32 size) {
    u8 packet[32] = {0};
    u32 whole = size & ~3u, odd = size & 3;
    memcpy(packet, rest, whole);
    if (size >= 16) memcpy(packet + 28, rest + size - 4, 4);
    else if (odd) packet[16] = rest[whole], packet[17] = rest[whole + odd / 2], packet[18] = rest[size - 1];
    s->v0 += (u64)size << 32 | size;
    s->v1 = (Lanes)((Halves)s->v1 << size | (Halves)s->v1 >> (32 - size));
    absorb(s, packet);
}

INLINE u64 hash(const u8 *data, i64 size) {
    State s = {.mul0 = {0xdbe6d5d5fe4cce2f, 0xa4093822299f31d0, 0x13198a2e03707344, 0x243f6a8885a308d3},
               .mul1 = {0x3bd39e10cb0ef593, 0xc0acf169b5f18a8c, 0xbe5466cf34e90c6c, 0x452821e638d01377}};
    Lanes key;
    memcpy(&key, "Riegeli/records\nRiegeli/records\n", 32);
    s.v0 = s.mul0 ^ key;
    s.v1 = s.mul1 ^ (key << 32 | key >> 32);
    for (; size >= 32; data += 32, size -= 32) absorb(&s, data);
    if (size) absorb_rest(&s, data, (u32)size);
    for (int round = 0; round < 4; round++) {
        Lanes turned = SHUFFLED(Halves, s.v0, 5, 4, 7, 6, 1, 0, 3, 2);
        absorb(&s, &turned);
    }
    return s.v0[0] + s.v1[0] + s.mul0[0] + s.mul1[0];
}

#ifdef __x86_64__
__attribute__((target("avx2"))) static u64 hash_with_avx2(const u8 *data, i64 size) { return hash(data, size); }
#endif

u64 riegeli_hash(const u8 *data, i64 size) {
#ifdef __x86_64__
    if (has_avx2) return hash_with_avx2(data, size);
#endif
    return hash(data, size);
}
