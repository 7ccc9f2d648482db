/* Follows decode.py, survey.py and entries.py in kernels/. The data is taken as a file of frames, and of entries.
   No mutation would get past a checksum, so it is also taken as bare records between DIVIDER bytes, or others. */
#include "harness.h"

i64 walk_frames(u8 *, i64, i64 *, i64 *, i64 *), skip_frames(u8 *, i64, i64, i64, i64 *);
i64 gather_spans(u8 *, i64 *, i64 *, i64, u8 *), list_features(u8 *, i64, i64 *);
i64 locate_features(u8 *, i64 *, i64 *, i64, void *, i64, u8 *, i64 *, u32 *, i32 *, i64 *);
i64 fill_columns(u8 *, i64 *, i64, void *, i64, u32 *, i32 *, i64 *, float *, i64 *, i64 *);
i64 survey_features(u8 *, i64 *, i64 *, i64, i64, i32 *, i64, void *, i64, i64 *);
i64 locate_steps(u8 *, i64 *, i64 *, i64, u8 *, i64, i64 *, i64 *), fill_steps(u8 *, i64 *, i64, i64, void *, i64 *);
i64 locate_entries(u8 *, i64, u64 *, i64 *), copy_spans(i64 *, i64, u8 *, i64, i64 *, u8 *);
i64 scatter_entries(u64 *, i64 *, i64, u8 *, i64, i64, i64, i64 *, i64 *, u8 *);

#define DIVIDER 0xfe /* as in seeds.py */
enum { BYTES = 1, FLOATS, INTS };
enum { NO_ROOM = 3 };

typedef struct { u8 *data; i64 *starts, *stops, count; } Records;
typedef struct { i64 start, stop, is_sequence, kind; } Seen;
typedef struct { i64 start, size, kind, width, fill; } Wanted;

static void packed(Records records) {
    i64 size = 0;
    for (i64 i = 0; i < records.count; i++) size += records.stops[i] - records.starts[i];
    gather_spans(records.data, records.starts, records.stops, records.count, EMPTY(u8, size));
}

static const u8 *names_to_sort;

static int by_name(const void *first, const void *second) {
    const Wanted *a = first, *b = second;
    int order = memcmp(names_to_sort + a->start, names_to_sort + b->start, MIN(a->size, b->size));
    return order ? order : (int)(a->size - b->size);
}

/* A Decoder of these names, which lie in the records' own data. Returns the fault. */
static i64 decode(Records records, Wanted *wanted, i64 count) {
    names_to_sort = records.data;
    qsort(wanted, count, sizeof *wanted, by_name);
    u32 *places = ZEROS(u32, count * records.count * 2);
    i32 *counts = ZEROS(i32, count * records.count);
    i64 sizes[4] = {0};
    i64 fault = locate_features(records.data, records.starts, records.stops, records.count, wanted, count,
                                records.data, ZEROS(i64, count + 1), places, counts, ZEROS(i64, 3));
    if (fault) return fault;
    for (i64 cell = 0; cell < count * records.count; cell++) {
        Wanted own = wanted[cell / records.count];
        sizes[own.kind] += own.width < 0 ? counts[cell] : own.width;
    }
    Records values = {records.data, EMPTY(i64, sizes[BYTES]), EMPTY(i64, sizes[BYTES]), sizes[BYTES]};
    fill_columns(records.data, records.starts, records.count, wanted, count, places, counts, EMPTY(i64, sizes[INTS]),
                 EMPTY(float, sizes[FLOATS]), values.starts, values.stops);
    return packed(values), 0;
}

static void decode_any(u8 *record, i64 size) {
    i64 *found = EMPTY(i64, size / 2 * 3), count = list_features(record, size, found);
    if (count < 0) return;
    Wanted *wanted = EMPTY(Wanted, count);
    for (i64 i = 0; i < count; i++, found += 3)
        wanted[i] = (Wanted){found[0], found[1] - found[0], found[2] ?: BYTES, -1};
    decode((Records){record, ZEROS(i64, 1), (i64 *)copy_of(&size, 8), 1}, wanted, count);
}

static void steps_of(Records records, Seen seen) {
    const i64 name_size = seen.stop - seen.start, kind = seen.kind ?: BYTES;
    u8 *name = copy_of(records.data + seen.start, name_size);
    i64 *lengths = EMPTY(i64, records.count), total = 0, size = 0;
    locate_steps(records.data, records.starts, records.stops, records.count, name, name_size, lengths, NULL);
    for (i64 i = 0; i < records.count; i++) total += lengths[i] > 0 ? lengths[i] : 0;
    i64 *counts = EMPTY(i64, total), *spans = EMPTY(i64, (total + 1) * 2);
    locate_steps(records.data, records.starts, records.stops, records.count, name, name_size, counts, spans);
    for (i64 i = 0; i < total; i++) size += counts[i];
    Records values = {records.data, allocate(size * (kind == FLOATS ? 4 : 8)), EMPTY(i64, size), size};
    fill_steps(records.data, spans, total, kind, values.starts, values.stops);
    if (kind == BYTES) packed(values);
}

/* One batch, as formats/tfrecord.py reads it, and then all the records as a dataset with its features would be read. */
static i64 read_batch(Records all, i64 most_cells, i64 most_features, i64 width) {
    Records batch = all;
    Seen *seen;
    i64 *state;
    for (i64 room = MIN(64, most_features);; room = MIN(16 * room, most_features)) {
        const i64 slots = 4 << (64 - __builtin_clzll(room));
        seen = EMPTY(Seen, room), state = ZEROS(i64, 2);
        batch.count = survey_features(all.data, all.starts, all.stops, all.count, most_cells, ZEROS(i32, slots), slots,
                                      seen, room, state);
        if (state[1] != NO_ROOM || room == most_features) break;
    }
    if (!batch.count) return 1;
    const i64 count = state[0];
    Wanted *wanted = EMPTY(Wanted, count), *next = wanted;
    for (Seen *each = seen; each < seen + state[0]; each++) {
        *next++ = (Wanted){each->start, each->stop - each->start, each->kind ?: BYTES, -1};
        if (each->is_sequence && each->kind) steps_of(batch, *each);
    }
    REQUIRE(!decode(batch, wanted, count)); /* the survey has checked them */
    for (i64 i = 0; i < count; i++) wanted[i].width = width;
    decode(all, wanted, count);
    return batch.count;
}

static void frames(u8 *data, i64 size) {
    const i64 limit = size - choose(32), must_search = choose(2);
    Records records = {data, EMPTY(i64, size / 16), EMPTY(i64, size / 16)};
    i64 *state = ZEROS(i64, 3);
    records.count = walk_frames(data, size, records.starts, records.stops, state);
    REQUIRE(state[0] <= size && state[2] >= 0);
    packed(records);
    skip_frames(data, size, limit, must_search, ZEROS(i64, 2));
}

/* Gives each frame the checksum of its length, whatever that is, and of its record if that is all there. */
static u8 *with_checksums(u8 *data, i64 size) {
    for (i64 at = 0; size - at >= 12;) {
        u64 length = load64(data + at);
        store32(data + at + 8, masked_crc32c(data + at, 8));
        if (size - at < 16 || length > (u64)(size - at - 16)) break;
        store32(data + at + 12 + length, masked_crc32c(data + at + 12, length));
        at += 16 + length;
    }
    return data;
}

static void entries(u8 *data, i64 size) {
    const i64 shift = choose(64), parts = 1 << choose(6), count = locate_entries(data, size, NULL, NULL);
    if (count < 0) return;
    u64 *keys = EMPTY(u64, count);
    i64 *bounds = EMPTY(i64, count * 2), *offsets = ZEROS(i64, count + 1), *starts = ZEROS(i64, parts + 1);
    locate_entries(data, size, keys, bounds);
    for (i64 i = 0; i < count; i++) offsets[i + 1] = offsets[i] + bounds[2 * i + 1] - bounds[2 * i];
    copy_spans(bounds, 2, data, count, offsets, EMPTY(u8, offsets[count]));
    scatter_entries(keys, bounds, 2, data, count, shift, parts, starts, EMPTY(i64, parts),
                    EMPTY(u8, offsets[count] + 12 * count));
    require_offsets(starts, parts, size);
}

static void fuzz(u8 *data, i64 size) {
    frames(choose(2) ? data : with_checksums(copy_of(data, size), size), size);
    entries(data, size);
    const Strings bare = strings_of(data, size, DIVIDER ^ choose(256));
    const i64 most_cells = choose_limit(3 << 20), most_features = choose_limit(100000), width = choose(5) - 1;
    decode_any(copy_of(bare.data, bare.offsets[1]), bare.offsets[1]);
    for (i64 at = 0, batches = 0; at < bare.count && batches < 4; batches++)
        at += read_batch((Records){bare.data, bare.offsets + at, bare.offsets + at + 1, bare.count - at}, most_cells,
                         most_features, width);
}
