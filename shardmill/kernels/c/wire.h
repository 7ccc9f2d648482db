/* Writing protocol buffers and TFRecord frames. */
#pragma once
#include "common.h"

enum { BYTES = 1, FLOATS = 2, INTS = 3 }; /* each list's field number in tf.train.Feature */

#define FRAME_BYTES 16 /* the length and its checksum, then the record, then its checksum */

static inline i64 varint_size(u64 value) { return ((63 - __builtin_clzll(value | 1)) * 9 + 73) / 64; }

/* A tag, a length and that many bytes. */
static inline i64 field_size(i64 size) { return 1 + (LIKELY(size < 128) ? 1 : varint_size(size)) + size; }

/* May write up to 4 bytes past the value. Ids have no pattern in their lengths, so short ones take no branch. */
static inline u8 *put_varint(u8 *out, u64 value) {
    if (LIKELY(value < 1 << 28)) {
        static const u32 continued[] = {0, 0, 0x80, 0x8080, 0x808080};
        i64 size = varint_size(value);
        u32 spread = (value & 0x7f) | (value << 1 & 0x7f00) | (value << 2 & 0x7f0000) | (value << 3 & 0x7f000000);
        store32(out, spread | continued[size]);
        return out + size;
    }
    for (; value >= 128; value >>= 7) *out++ = (u8)value | 128;
    *out++ = (u8)value;
    return out;
}

static inline u8 *put_field(u8 *out, int number, i64 size) {
    *out++ = (u8)(number << 3 | 2);
    if (UNLIKELY(size >= 128)) return put_varint(out, size);
    *out++ = (u8)size;
    return out;
}

/* As `seal_frame` for each, and quicker. */
void seal_frames(u8 *frames, const i64 *offsets, i64 count);

/* Put the length and the checksums around a record that is in place. */
static inline void seal_frame(u8 *frame, i64 size) {
    store64(frame, size);
    store32(frame + 8, masked_crc32c(frame, 8));
    store32(frame + 12 + size, masked_crc32c(frame + 12, size));
}
