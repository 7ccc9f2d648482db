/* Packing: which pieces share an example, and the examples' integers as the varints that a record holds. */
#include "wire.h"

#define BLOCK 256

/* The last piece not yet taken among the first `count`, from 1; or 0. `links` skip those that are taken. */
static i64 last_free(i64 *links, i64 count) {
    while (links[count] != count) count = links[count] = links[links[count]];
    return count;
}

/* Fills one bin after another, each time with the largest piece that still fits.
   `sizes` ascend, from 1 to `length`. `fitting[n]` is how many are at most n. `links` counts from 0 to `count`. */
i64 fill_bins(const i64 *sizes, i64 count, i64 length, const i64 *fitting, i64 *links, i64 *bins) {
    i64 bin = 0;
    for (; last_free(links, count); bin++)
        for (i64 room = length, piece; (piece = last_free(links, fitting[room])); room -= sizes[piece - 1]) {
            bins[piece - 1] = bin;
            links[piece] = piece - 1;
        }
    return bin;
}

static inline i64 item(const void *values, i64 item_size, i64 i) {
    return item_size == 2 ? ((const uint16_t *)values)[i] : item_size == 4 ? ((const i32 *)values)[i] : ((const i64 *)values)[i];
}

/* Ids have at most 21 bits. The compiler vectorizes the loop that makes their varints, each with its size on top. */
static inline u8 *put_items(u8 *out, const void *values, i64 item_size, i64 start, i64 stop) {
    for (u32 words[BLOCK]; start < stop; start += BLOCK) {
        const i64 count = stop - start < BLOCK ? stop - start : BLOCK;
        u32 bits = 0;
        for (i64 k = 0; k < count; k++) {
            const i32 id = (i32)item(values, item_size, start + k);
            const u32 value = (u32)id;
            bits |= value;
            words[k] = (value & 0x7f) + (value << 1 & 0x7f00) + (value << 2 & 0x7f0000) + 0x1000000 +
                       (-(u32)(id > 0x7f) & 0x1000080) + (-(u32)(id > 0x3fff) & 0x1008000);
        }
        if (item_size == 8 || bits >> 21)
            for (i64 k = 0; k < count; k++) out = put_varint(out, (u64)item(values, item_size, start + k));
        else
            for (i64 k = 0; k < count; k++) store32(out, words[k]), out += words[k] >> 24;
    }
    return out;
}

/* In each function below, example e has the pieces from `firsts[e]` to `firsts[e + 1]`, and then zeros up to `length`.
   `offsets` gets where each example's bytes start in `out`, which has 4 spare ones. */

static inline u8 *put_zeros(u8 *out, i64 count) { return (u8 *)memset(out, 0, count) + count; }

/* `values` are uint16, int32 or int64. */
i64 pack_values(const i64 *firsts, i64 examples, const i64 *sizes, i64 length, u8 *out, i64 *offsets, const void *values,
                i64 item_size, const i64 *starts) {
    for (i64 e = 0; e < examples; e++) {
        u8 *next = out + offsets[e];
        i64 room = length;
        for (i64 i = firsts[e]; i < firsts[e + 1]; room -= sizes[i++]) {
            const i64 start = starts[i], stop = start + sizes[i];
            next = item_size == 2   ? put_items(next, values, 2, start, stop)
                   : item_size == 4 ? put_items(next, values, 4, start, stop)
                                    : put_items(next, values, 8, start, stop);
        }
        offsets[e + 1] = put_zeros(next, room) - out;
    }
    return 0;
}

i64 pack_segment_ids(const i64 *firsts, i64 examples, const i64 *sizes, i64 length, u8 *out, i64 *offsets) {
    for (i64 e = 0; e < examples; e++) {
        u8 *next = out + offsets[e];
        i64 room = length;
        for (i64 i = firsts[e], number = 1; i < firsts[e + 1]; room -= sizes[i++], number++)
            if (number < 128) next = (u8 *)memset(next, (int)number, sizes[i]) + sizes[i];
            else for (i64 k = 0; k < sizes[i]; k++) next = put_varint(next, number);
        offsets[e + 1] = put_zeros(next, room) - out;
    }
    return 0;
}

/* Every piece's positions are the first of `counting`, where the varints from 0 up are put. `length` is below 2**21. */
i64 pack_positions(const i64 *firsts, i64 examples, const i64 *sizes, i64 length, u8 *out, i64 *offsets, u8 *counting) {
    u8 *next = counting;
    for (i64 k = 0; k < length; k++) next = put_varint(next, k);
    for (i64 e = 0; e < examples; e++) {
        i64 room = length;
        next = out + offsets[e];
        for (i64 i = firsts[e]; i < firsts[e + 1]; room -= sizes[i++]) {
            const i64 size = sizes[i], bytes = size + (size > 128 ? size - 128 : 0) + (size > 16384 ? size - 16384 : 0);
            next = (u8 *)memcpy(next, counting, bytes) + bytes;
        }
        offsets[e + 1] = put_zeros(next, room) - out;
    }
    return 0;
}

/* Returns whether all fit. */
i64 narrow_to_16_bits(const i64 *values, i64 count, uint16_t *out) {
    u64 bits = 0;
    for (i64 i = 0; i < count; i++) bits |= (u64)values[i], out[i] = (uint16_t)values[i];
    return bits >> 16 == 0;
}
