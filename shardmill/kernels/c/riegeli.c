/* Riegeli's chunks, of which an ArrayRecord file is made. A chunk is a header and data. In a file, a 24-byte marker
 * stands at every multiple of 64 KB, wherever in a chunk that falls. The bytes that are read may be damaged. */
#include "wire.h"

u64 riegeli_hash(const u8 *data, i64 size);

enum { SPAN = 1 << 16, MARKER = 24, USABLE = SPAN - MARKER, HEADER = 40 };
enum { DATA_SIZE = 8, DATA_HASH = 16, TYPE_AND_COUNT = 24, DECODED_SIZE = 32 }; /* places in a header */

static inline i64 past(i64 position, i64 size) {
    return position + size + (size + (position + USABLE - 1) % SPAN) / USABLE * MARKER;
}

/* A chunk is padded to at least a byte for each record. */
static inline i64 chunk_end(i64 position, i64 data_size, i64 count) {
    i64 end = past(position, HEADER + data_size), least = position + count, inside = least % SPAN;
    if (inside && inside <= MARKER) least += MARKER + 1 - inside;
    return end > least ? end : least;
}

static void write_marker(u8 *out, i64 position, i64 start, i64 end) {
    store64(out + 8, position - start);
    store64(out + 16, end - position);
    store64(out, riegeli_hash(out + 8, 16));
}

/* ---- Writing ---- */

/* Fill in the header of a chunk whose data is in place. Returns the chunk's size. */
i64 seal_chunk(u8 *chunk, i64 type, i64 data_size, i64 count, i64 decoded_size) {
    store64(chunk + DATA_SIZE, data_size);
    store64(chunk + DATA_HASH, riegeli_hash(chunk + HEADER, data_size));
    store64(chunk + TYPE_AND_COUNT, type | (u64)count << 8);
    store64(chunk + DECODED_SIZE, decoded_size);
    store64(chunk, riegeli_hash(chunk + 8, HEADER - 8));
    return HEADER + data_size;
}

/* A chunk for each record, end to end and with no markers, in room for 64 bytes more than each. `zstd_offsets`
 * delimits each record's compressed form, which is empty if it has none, and is used if the chunk is then smaller. */
i64 write_chunks(const u8 *data, const i64 *starts, const i64 *stops, i64 count, const u8 *zstd,
                 const i64 *zstd_offsets, u8 *chunks) {
    enum { ZSTD_FRAMING = 9 };
    u8 *chunk = chunks;
    for (i64 i = 0; i < count; i++) {
        i64 size = stops[i] - starts[i], digits = varint_size(size), stored = zstd_offsets[i + 1] - zstd_offsets[i];
        u8 *out = chunk + HEADER;
        const u8 *values = zstd + zstd_offsets[i];
        if (stored && stored + 1 + ZSTD_FRAMING + digits < size) {
            /* The list of sizes must be zstd too: a frame whose only block is stored as it is. */
            const u8 head[] = {'z', 1 + ZSTD_FRAMING + digits, digits, 0x28, 0xb5, 0x2f, 0xfd, 0x20, digits,
                               digits << 3 | 1, 0, 0};
            out = put_varint((u8 *)memcpy(out, head, sizeof head) + sizeof head, size);
        } else {
            *out++ = 0, *out++ = digits;
            values = data + starts[i], stored = size;
        }
        out = put_varint(out, size);
        if (stored) memcpy(out, values, stored);
        chunk += seal_chunk(chunk, 'r', out + stored - chunk - HEADER, 1, size);
    }
    return chunk - chunks;
}

/* Lay chunks out as a file holds them from `position` on, in zeros. Each gets an entry of the file's index in
 * `entries`, of up to 32 bytes, and that entry's size in `entry_sizes`. `state` gets the number of chunks and the
 * entries' size. Returns the bytes written, or -1 if these are not chunks or lack room. */
i64 place_chunks(const u8 *chunks, i64 size, i64 position, u8 *file, i64 room, u8 *entries, u8 *entry_sizes,
                 i64 *state) {
    i64 at = position, placed = 0;
    u8 *entry = entries;
    for (const u8 *stop = chunks + size; chunks < stop; placed++) {
        if (stop - chunks < HEADER || load64(chunks + DATA_SIZE) > (u64)(stop - chunks - HEADER)) return -1;
        i64 left = HEADER + load64(chunks + DATA_SIZE), count = load64(chunks + TYPE_AND_COUNT) >> 8;
        i64 start = at, end = chunk_end(start, left - HEADER, count);
        if (end - position > room) return -1;
        u8 *first = entry;
        *entry++ = 1 << 3, entry = put_varint(entry, start);
        *entry++ = 2 << 3, entry = put_varint(entry, load64(chunks + DECODED_SIZE));
        *entry++ = 3 << 3, entry = put_varint(entry, count);
        entry_sizes[placed] = entry - first;
        while (at < end) {
            if (at % SPAN == 0) write_marker(file + at - position, at, start, end), at += MARKER;
            i64 step = SPAN - at % SPAN < end - at ? SPAN - at % SPAN : end - at, copied = step < left ? step : left;
            memcpy(file + at - position, chunks, copied);
            chunks += copied, left -= copied, at += step;
        }
    }
    state[0] = placed, state[1] = entry - entries;
    return at - position;
}

/* ---- Reading ---- */

enum { UNFINISHED = -1, BAD_HEADER = -2, BAD_DATA = -3, TRANSPOSED = -4, TOO_LARGE = -5 };

/* As riegeli.py lays it out. The two parts are places in `out`, without the size that precedes a compressed one. */
typedef struct { i64 count, decoded_size, codec, sizes_start, sizes_stop, decoded_sizes, start, stop; } Chunk;

static inline int take_varint(const u8 **at, const u8 *end, u64 *value) {
    *value = 0;
    for (int shift = 0; shift < 64 && *at < end; shift += 7) {
        *value |= (u64)(**at & 0x7f) << shift;
        if (*(*at)++ < 0x80) return 1;
    }
    return 0;
}

/* Copy bytes of the chunk at `start` without the markers. With its `end`, say whether those are right. */
static int copy_unmarked(const u8 *file, i64 start, i64 end, i64 size, u8 *out) {
    for (i64 at = start; size || at < end;) {
        if (at % SPAN == 0) {
            u8 marker[MARKER];
            if (end && (write_marker(marker, at, start, end), memcmp(marker, file + at - start, MARKER))) return 0;
            at += MARKER;
        }
        i64 step = SPAN - at % SPAN, copied = step < size ? step : size;
        memcpy(out, file + at - start, copied);
        out += copied, size -= copied, at += step;
    }
    return 1;
}

/* The bytes that the chunk takes in the file, or a fault. It is copied to `out + *used` if it has records. */
static i64 read_chunk(const u8 *file, i64 size, i64 position, u8 *out, i64 *used, Chunk *chunk, i64 *needed) {
    u8 *header = out + *used;
    if (position % SPAN && position % SPAN <= MARKER) return BAD_HEADER;
    if ((*needed = past(position, HEADER) - position) > size) return UNFINISHED;
    copy_unmarked(file, position, 0, HEADER, header);
    if (load64(header) != riegeli_hash(header + 8, HEADER - 8)) return BAD_HEADER;
    u64 data_size = load64(header + DATA_SIZE), count = load64(header + TYPE_AND_COUNT) >> 8;
    u64 decoded_size = load64(header + DECODED_SIZE), sizes_size, decoded_sizes, claimed;
    if (data_size >> 32 || decoded_size > INT32_MAX || count > INT32_MAX) return TOO_LARGE;
    if ((*needed = chunk_end(position, data_size, count) - position) > size) return UNFINISHED;
    if (!copy_unmarked(file, position, position + *needed, HEADER + data_size, header)) return BAD_DATA;
    const u8 *at = header + HEADER, *end = at + data_size;
    if (load64(header + DATA_HASH) != riegeli_hash(at, data_size)) return BAD_DATA;
    if (!(chunk->count = count)) return *needed;
    if (header[TYPE_AND_COUNT] != 'r') return header[TYPE_AND_COUNT] == 't' ? TRANSPOSED : BAD_HEADER;

    if (at == end) return BAD_DATA;
    const u8 codec = *at++;
    if (!take_varint(&at, end, &sizes_size) || sizes_size > (u64)(end - at)) return BAD_DATA;
    const u8 *sizes_end = at + sizes_size, *values = sizes_end;
    decoded_sizes = sizes_size, claimed = end - values;
    if (codec && !(take_varint(&at, sizes_end, &decoded_sizes) && take_varint(&values, end, &claimed))) return BAD_DATA;
    if (claimed != decoded_size || decoded_sizes > 10 * count) return BAD_DATA;
    *chunk = (Chunk){count, decoded_size, codec, at - out, sizes_end - out, decoded_sizes, values - out, end - out};
    *used = end - out;
    return *needed;
}

/* Chunks from `position` on, until they decode to `most` bytes. `out` has room for `size`, and `chunks` for size / 40.
 * Returns how many have records. `state` gets the bytes consumed, the fault, and the size of an unfinished chunk. */
i64 walk_chunks(const u8 *file, i64 size, i64 position, i64 most, u8 *out, Chunk *chunks, i64 *state) {
    i64 at = 0, used = 0, count = 0, taken = 0;
    for (i64 decoded = 0; at < size && decoded < most; at += taken) {
        if ((taken = read_chunk(file + at, size - at, position + at, out, &used, chunks + count, state + 2)) < 0) break;
        if (chunks[count].count) decoded += chunks[count++].decoded_size;
    }
    state[0] = at, state[1] = taken < 0 ? taken : 0;
    return count;
}

/* One chunk from each range of `file`, which was read at that position. Returns how many are sound. */
i64 pick_chunks(const u8 *file, const i64 *offsets, const i64 *positions, i64 count, u8 *out, Chunk *chunks) {
    for (i64 i = 0, used = 0, needed; i < count; i++)
        if (read_chunk(file + offsets[i], offsets[i + 1] - offsets[i], positions[i], out, &used, chunks + i, &needed) < 0)
            return i;
    return count;
}

/* Returns -1 unless the bytes are exactly `count` numbers below 2^31. */
i64 read_sizes(const u8 *data, i64 size, i64 count, u64 *sizes) {
    const u8 *end = data + size;
    for (i64 i = 0; i < count; i++)
        if (!take_varint(&data, end, sizes + i) || sizes[i] > INT32_MAX) return -1;
    return data == end ? 0 : -1;
}

/* Fields 1 to 3 of messages that hold only numbers, into zeros. Returns -1 if one is malformed. */
i64 read_entries(const u8 *data, const i64 *starts, const i64 *stops, i64 count, u64 (*fields)[3]) {
    for (i64 i = 0; i < count; i++)
        for (const u8 *at = data + starts[i], *end = data + stops[i]; at < end;) {
            u64 tag, value;
            if (!take_varint(&at, end, &tag) || tag & 7 || !take_varint(&at, end, &value)) return -1;
            if (tag >> 3 >= 1 && tag >> 3 <= 3) fields[i][(tag >> 3) - 1] = value;
        }
    return 0;
}

/* Records as TFRecord frames, in room for 16 bytes more than each. */
i64 frame_records(const u8 *data, const i64 *starts, const i64 *stops, i64 count, u8 *frame) {
    for (i64 i = 0; i < count; frame += FRAME_BYTES + stops[i] - starts[i], i++) {
        if (stops[i] > starts[i]) memcpy(frame + 12, data + starts[i], stops[i] - starts[i]);
        seal_frame(frame, stops[i] - starts[i]);
    }
    return 0;
}
