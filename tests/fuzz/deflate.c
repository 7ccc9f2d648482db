/* Follows kernels/deflate.py, and has zlib inflate the result. */
#include <zlib.h>

#include "harness.h"

i64 deflate_examples(u8 *, i64, u8 *);

static void fuzz(u8 *data, i64 size) {
    /* Copies take a small input past deflate's window, and now and then past a block. */
    const i64 kind = choose(256), copies = kind == 255 ? 1 + (1 << 20) / (size + 64) : kind > 240 ? 9 : 1;
    u8 *records = EMPTY(u8, copies * size);
    for (i64 i = 0; i < copies; i++) memcpy(records + i * size, data, size);
    size *= copies;

    u8 *out = EMPTY(u8, 2 * size + 256), *back = EMPTY(u8, size + 1);
    z_stream stream = {.next_in = out, .avail_in = deflate_examples(records, size, out), .next_out = back, .avail_out = size + 1};
    REQUIRE(inflateInit2(&stream, -15) == Z_OK && inflate(&stream, Z_SYNC_FLUSH) == Z_OK);
    REQUIRE(!stream.avail_in && stream.data_type & 128); /* it ends between blocks */
    REQUIRE((i64)stream.total_out == size && !memcmp(back, records, size));
    inflateEnd(&stream);
}
