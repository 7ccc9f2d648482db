/* Keyed entries in scratch files: a 64-bit key, a 32-bit size, then that many bytes. */
#include "common.h"

#define HEADER 12
#define AHEAD 16 /* sorted spans lie anywhere in memory, so those this far on are fetched early */

/* Write entries grouped by the `parts` values of key >> shift. `starts`, zeroed, gets where each group begins. */
i64 scatter_entries(const u64 *keys, const i64 *bounds, i64 step, const u8 *data, i64 count, i64 shift, i64 parts,
                    i64 *starts, i64 *cursors, u8 *out) {
    for (i64 i = 0; i < count; i++)
        starts[((keys[i] >> shift) & (parts - 1)) + 1] += HEADER + bounds[i * step + 1] - bounds[i * step];
    for (i64 part = 0; part < parts; part++) starts[part + 1] += cursors[part] = starts[part];
    for (i64 i = 0; i < count; i++, bounds += step) {
        i64 *cursor = cursors + ((keys[i] >> shift) & (parts - 1)), size = bounds[1] - bounds[0];
        store64(out + *cursor, keys[i]), store32(out + *cursor + 8, (u32)size);
        memcpy(out + *cursor + HEADER, data + bounds[0], size);
        *cursor += HEADER + size;
    }
    return 0;
}

/* Count the entries and, unless `keys` is NULL, give each one's key and bounds. Returns -1 if the last is cut. */
i64 locate_entries(const u8 *data, i64 size, u64 *keys, i64 *bounds) {
    i64 count = 0, at = 0;
    for (; at + HEADER <= size; count++) {
        i64 stop = at + HEADER + load32(data + at + 8);
        if (keys) keys[count] = load64(data + at), bounds[2 * count] = at + HEADER, bounds[2 * count + 1] = stop;
        at = stop;
    }
    return at == size ? count : -1;
}

i64 copy_spans(const i64 *bounds, i64 step, const u8 *data, i64 count, const i64 *offsets, u8 *out) {
    for (i64 i = 0; i < count; i++, bounds += step) {
        if (i + AHEAD < count) __builtin_prefetch(data + bounds[AHEAD * step]), __builtin_prefetch(data + bounds[AHEAD * step + 1]);
        copy_short(out + offsets[i], data + bounds[0], bounds[1] - bounds[0]);
    }
    return 0;
}

/* Returns 0 if a string is too long for that. */
i64 write_short_lengths(const i64 *restrict offsets, i64 count, u8 *restrict lengths) {
    i64 all = 0;
    for (i64 i = 0; i < count; i++) all |= offsets[i + 1] - offsets[i], lengths[i] = (u8)(offsets[i + 1] - offsets[i]);
    return all < 256;
}

i64 add_up_short_lengths(const u8 *restrict lengths, i64 count, i64 *restrict offsets) {
    i64 at = offsets[0] = 0;
    for (i64 i = 0; i < count; i++) offsets[i + 1] = at += lengths[i];
    return at;
}
