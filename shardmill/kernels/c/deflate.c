/* Deflate for framed Examples, without a search. A repeat is looked for only where a frame or a feature starts, and
   only in two places: where the same feature last had the same value, and where it last had the same size.
   The structure is just a hint, so any bytes at all come back exactly. */
#include "huffman.h"
#include "vectors.h"

#define INLINE static inline __attribute__((always_inline))

enum { BLOCK_BYTES = 1 << 20, SAMPLE_BYTES = 1 << 16 }; /* a block's codes are made for its first bytes */
enum { FRAME_HEAD = 12, FRAME_TAIL = 4, STEP = 32, MARGIN = 64, SHORTEST_MATCH = 6, FEW_BYTES = 2, SLOT_BITS = 12 };

typedef struct { u32 by_value[1 << SLOT_BITS], by_framing[1 << SLOT_BITS]; } Places;

/* With `counts` it tallies symbols, and otherwise it writes them. */
typedef struct {
    const u8 *data;
    i64 done, limit; /* what is before `done` is written; MARGIN bytes follow `limit`, and no part starts there */
    Places *places;
    Counts *counts;
    const Codes *codes;
    Bits bits;
} Walk;

/* The bytes up to `stop`, as they are. With `can_overread`, three more are readable. */
INLINE void put_literals(Walk *walk, i64 stop, int can_overread) {
    const u8 *p = walk->data + walk->done, *end = walk->data + stop;
    if (walk->counts) {
        while (p < end) walk->counts->symbols[*p++]++;
        return;
    }
    const Code *codes = walk->codes->symbols;
    for (; end - p >= 4; p += 4) {
        for (int i = 0; i < 4; i++) hold(&walk->bits, codes[p[i]]);
        write_held(&walk->bits);
    }
    /* How many are left follows no pattern, so a mask serves better than a branch. */
    for (int i = 0; i < 3 && (can_overread || i < end - p); i++) {
        u32 mask = -(u32)(i < end - p);
        hold(&walk->bits, (Code){codes[p[i]].bits & mask, codes[p[i]].size & mask});
    }
    write_held(&walk->bits);
}

INLINE void put_match(Walk *walk, u32 length, u32 distance) {
    Run run = distance_run(distance);
    if (walk->counts) {
        walk->counts->symbols[length_run(length).symbol]++, walk->counts->distances[run.symbol]++;
        return;
    }
    hold(&walk->bits, walk->codes->lengths[length]);
    hold(&walk->bits, walk->codes->distances[run.symbol]);
    hold(&walk->bits, run.extra);
    write_held(&walk->bits);
}

/* The length of the match at `at`, which is 0 if the distance is out of reach. */
INLINE u32 match_length(const Walk *walk, i64 at, u32 distance) {
    const u8 *p = walk->data + at;
    const u32 reach = -(u32)(distance - 1 < WINDOW);
    u32 length = same_bytes(p, p - (distance & reach)) & reach;
    for (u32 more = length; more == STEP && length + STEP <= LONGEST_MATCH && at + length <= walk->limit; length += more)
        more = same_bytes(p + length, p + length - distance);
    return length;
}

INLINE u32 slot_of(u64 key) { return (u32)(key * 0x9e3779b97f4a7c15ULL >> (64 - SLOT_BITS)); }

/* A part is a frame's head or a feature. `framing` sums it up without its value. */
INLINE void put_part(Walk *walk, i64 start, i64 stop, u64 framing, u64 with_value) {
    u32 *by_framing = walk->places->by_framing + slot_of(framing), *by_value = walk->places->by_value + slot_of(with_value);
    const u32 near = (u32)start - *by_framing, far = (u32)start - *by_value;
    *by_framing = *by_value = (u32)start;
    if (walk->done >= stop - FEW_BYTES) return; /* the last match took in all that is worth another */
    const i64 at = start > walk->done ? start : walk->done;
    const u32 near_length = match_length(walk, at, near), far_length = match_length(walk, at, far);
    const u32 length = far_length > near_length ? far_length : near_length;
    if (UNLIKELY(length < SHORTEST_MATCH)) return;
    put_literals(walk, at, 1);
    put_match(walk, length, far_length > near_length ? far : near);
    walk->done = at + length;
}

/* Past a field's tag and its size, which is read as if it had at most three bytes. */
INLINE i64 open_field(const u8 *data, i64 at, i64 *size) {
    if (LIKELY((*size = data[at + 1]) < 128)) return at + 2;
    *size += ((i64)data[at + 2] << 7) - 128;
    if (data[at + 2] < 128) return at + 3;
    *size += ((i64)data[at + 3] << 14) - (128 << 7);
    return at + 4;
}

/* Whole frames from `at`, until one ends at or past `stop`. Returns where the next one starts. */
INLINE i64 put_frames(Walk *walk, i64 at, i64 stop) {
    const u8 *data = walk->data;
    while (at < stop) {
        const i64 total = walk->limit + MARGIN;
        if (at > walk->limit || load64(data + at) > (u64)(total - at - FRAME_HEAD - FRAME_TAIL)) return total;
        const i64 end = at + FRAME_HEAD + (i64)load64(data + at), last = end < walk->limit ? end : walk->limit;
        i64 size, feature = open_field(data, at + FRAME_HEAD, &size);
        put_part(walk, at, at + FRAME_HEAD, load64(data + at), load64(data + at) * 0xff51afd7ed558ccdULL + load64(data + at + 24));
        for (i64 next; feature < last; feature = next) {
            const i64 name = open_field(data, feature, &size), value = name + 2 + data[name + 1] + 6;
            if ((next = name + size) > last || value > next + 2) break;
            /* The sizes, the name's first and last bytes, and the value's last bytes. */
            const u64 framing = load64(data + feature) + load64(data + value - 10) * 0xff51afd7ed558ccdULL;
            put_part(walk, feature, next, framing, framing + load64(data + next - 8) * 0xc4ceb9fe1a85ec53ULL);
        }
        at = end + FRAME_TAIL;
    }
    return at;
}

INLINE i64 put_blocks(const u8 *data, i64 size, u8 *out) {
    Places places = {0}, sampled;
    Codes codes;
    Walk walk = {data, 0, size - MARGIN, &places, NULL, &codes, {out, 0, 0}};
    for (i64 at = 0; walk.done < size;) {
        Counts counts = {0};
        Walk sample = {data, walk.done, walk.limit, memcpy(&sampled, &places, sizeof places), &counts};
        i64 reached = put_frames(&sample, at, at + SAMPLE_BYTES);
        put_literals(&sample, reached < sample.done + SAMPLE_BYTES ? reached : sample.done + SAMPLE_BYTES, 0);

        walk.bits = start_block(walk.bits, &counts, &codes);
        if ((at = put_frames(&walk, at, at + BLOCK_BYTES)) > walk.done) put_literals(&walk, at, 0), walk.done = at;
        hold(&walk.bits, codes.symbols[END_OF_BLOCK]), write_held(&walk.bits);
    }
    hold(&walk.bits, (Code){0, 3 + (-(walk.bits.count + 3) & 7)}), write_held(&walk.bits); /* an empty stored block */
    store32(walk.bits.out, 0xffff0000);
    return walk.bits.out + 4 - out;
}

#ifdef AVX2
AVX2 static i64 put_blocks_avx2(const u8 *data, i64 size, u8 *out) { return put_blocks(data, size, out); }
#endif

/* Raw deflate data that ends on a byte, with no last block. `size` is under 4 GB, and `out` has room for twice that
   and 256 bytes more. Returns the bytes written. */
i64 deflate_examples(const u8 *data, i64 size, u8 *out) {
#ifdef AVX2
    if (uses_avx2) return put_blocks_avx2(data, size, out);
#endif
    return put_blocks(data, size, out);
}
