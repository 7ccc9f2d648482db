/* Follows riegeli.py in kernels/. No mutation would get past a checksum, so the data is also sealed as a chunk's. */
#include "harness.h"

i64 seal_chunk(u8 *, i64, i64, i64, i64), place_chunks(u8 *, i64, i64, u8 *, i64, u8 *, u8 *, i64 *);
i64 write_chunks(u8 *, i64 *, i64 *, i64, u8 *, i64 *, u8 *), walk_chunks(u8 *, i64, i64, i64, u8 *, void *, i64 *);
i64 pick_chunks(u8 *, i64 *, i64 *, i64, u8 *, void *), read_sizes(u8 *, i64, i64, u64 *);
i64 read_entries(u8 *, i64 *, i64 *, i64, u64 *);

enum { SPAN = 1 << 16, MARKER = 24, HEADER = 40 };
typedef struct { i64 count, decoded_size, codec, sizes_start, sizes_stop, decoded_sizes, start, stop; } Chunk;

static i64 walk(u8 *file, i64 size, i64 position) {
    Chunk *chunks = EMPTY(Chunk, size / HEADER + 1);
    i64 *state = ZEROS(i64, 3), count = walk_chunks(file, size, position, 1 << 22, EMPTY(u8, size), chunks, state);
    REQUIRE(state[0] <= size);
    for (Chunk *each = chunks; each < chunks + count; each++) {
        REQUIRE(0 <= each->sizes_start && each->sizes_start <= each->sizes_stop && each->sizes_stop <= each->start);
        REQUIRE(each->start <= each->stop && each->stop <= size && each->count <= size);
        REQUIRE(each->codec || each->stop - each->start == each->decoded_size);
    }
    pick_chunks(file, (i64[]){0, size}, &position, 1, EMPTY(u8, size), ZEROS(Chunk, 1));
    return count;
}

/* The number of chunks with records that are read back, from a file that lacks its last `cut` bytes. */
static i64 place_and_walk(u8 *chunks, i64 size, i64 position, i64 padding, i64 cut) {
    const i64 most = size / HEADER, room = size + padding + ((size + padding) / (SPAN - MARKER) + 3) * MARKER;
    u8 *file = ZEROS(u8, room);
    i64 placed = place_chunks(chunks, size, position, file, room, EMPTY(u8, 32 * most + 8), EMPTY(u8, most), ZEROS(i64, 2));
    return placed < cut ? -1 : walk(copy_of(file, placed - cut), placed - cut, position);
}

static void fuzz(u8 *data, i64 size) {
    const i64 position = SPAN - choose(256), count = 1 + choose(256), decoded_size = choose(256), cut = choose(64);
    walk(data, size, position + choose(64));
    place_and_walk(data, size, position, 0, 0);

    u8 *chunk = EMPTY(u8, HEADER + size);
    memcpy(chunk + HEADER, data, size);
    place_and_walk(chunk, seal_chunk(chunk, 'r' + choose(3), size, count, decoded_size), position, count, cut);

    const Strings records = strings_of(data, size, choose(256));
    u8 *chunks = EMPTY(u8, records.offsets[records.count] + 64 * records.count);
    i64 written = write_chunks(records.data, records.offsets, records.offsets + 1, records.count, data,
                               ZEROS(i64, records.count + 1), chunks);
    REQUIRE(place_and_walk(copy_of(chunks, written), written, position, 0, 0) == records.count);
    read_sizes(data, size, count, EMPTY(u64, count));
    read_entries(records.data, records.offsets, records.offsets + 1, records.count, ZEROS(u64, 3 * records.count));
}
