/* Adds feature lists to framed Examples. A SequenceExample starts as the Example of its context does. */
#include "wire.h"

typedef struct {
    i64 kind;
    const u8 *key; /* the map entry's name field, encoded */
    i64 key_size;
    const void *values;
    const i64 *byte_offsets;   /* of each value, for BYTES */
    const i64 *starts, *steps; /* by record: its first value, and its number of steps or -1 if it lacks the list */
    i64 width;                 /* values a step */
    const i64 *counts;         /* or else the values of each step, record after record */
} List;

static inline i64 packed_size(const List *list, i64 first, i64 count) {
    i64 size = list->kind == FLOATS ? 4 * count : 0;
    if (list->kind == INTS)
        for (i64 i = first; i < first + count; i++) size += varint_size(((const u64 *)list->values)[i]);
    return size;
}

/* Of the step's BytesList, FloatList or Int64List. */
static inline i64 values_size(const List *list, i64 first, i64 count, i64 packed) {
    i64 size = packed ? field_size(packed) : 0;
    if (list->kind == BYTES)
        for (i64 i = first; i < first + count; i++) size += field_size(list->byte_offsets[i + 1] - list->byte_offsets[i]);
    return size;
}

static inline int has_single_numbers(const List *list) { return list->kind != BYTES && !list->counts && list->width == 1; }

static inline i64 entry_size(const List *list, i64 size) { return list->key_size + field_size(size); }

/* `sizes` is [list_count][count] and gets the size of each FeatureList, `bodies` that of each record's FeatureLists,
 * and `offsets` where its frame starts. */
i64 measure_sequences(const List *lists, i64 list_count, const i64 *context_offsets, i64 count, i64 *sizes, i64 *bodies,
                      i64 *offsets) {
    memset(bodies, 0, count * sizeof(i64));
    for (const List *list = lists; list < lists + list_count; list++, sizes += count) {
        const i64 *counts = list->counts;
        for (i64 row = 0; row < count; row++) {
            i64 at = list->starts[row], steps = list->steps[row], size = 0;
            if (steps < 0) continue;
            if (has_single_numbers(list)) size = 6 * steps + packed_size(list, at, steps);
            else for (i64 width; steps--; at += width) {
                width = counts ? *counts++ : list->width;
                size += field_size(field_size(values_size(list, at, width, packed_size(list, at, width))));
            }
            bodies[row] += field_size(entry_size(list, sizes[row] = size));
        }
    }
    offsets[0] = 0;
    for (i64 row = 0; row < count; row++)
        offsets[row + 1] = offsets[row] + context_offsets[row + 1] - context_offsets[row] + field_size(bodies[row]);
    return offsets[count];
}

static u8 *put_single_numbers(u8 *out, const List *list, i64 first, i64 count) {
    const u64 kind = list->kind, framing = 0x0a | 4 << 8 | (kind << 3 | 2) << 16 | 2 << 24 | 0x0aULL << 32;
    const u64 each_length = 1 << 8 | 1 << 24 | 1ULL << 40;
    for (i64 i = first; i < first + count; i++) {
        u64 value = kind == INTS ? ((const u64 *)list->values)[i] : ((const u32 *)list->values)[i];
        store64(out, framing + each_length * (kind == INTS ? varint_size(value) : 4));
        if (kind == INTS) out = put_varint(out + 6, value);
        else store32(out + 6, (u32)value), out += 10;
    }
    return out;
}

static u8 *put_step(u8 *out, const List *list, i64 first, i64 count) {
    const u8 *values = list->values;
    const i64 packed = packed_size(list, first, count), size = values_size(list, first, count, packed);
    out = put_field(put_field(out, 1, field_size(size)), (int)list->kind, size);
    if (packed) out = put_field(out, 1, packed);
    if (packed && list->kind == FLOATS) return (u8 *)memcpy(out, values + 4 * first, packed) + packed;
    for (i64 i = first; i < first + count; i++) {
        if (list->kind == INTS) {
            out = put_varint(out, load64(values + 8 * i));
            continue;
        }
        i64 length = list->byte_offsets[i + 1] - list->byte_offsets[i];
        out = put_field(out, 1, length);
        if (length) out = (u8 *)memcpy(out, values + list->byte_offsets[i], length) + length;
    }
    return out;
}

/* `frames` has 16 spare bytes at its end. Each list's `counts` is moved on as it is used. */
i64 write_sequences(List *lists, i64 list_count, const u8 *contexts, const i64 *context_offsets, i64 count,
                    const i64 *sizes, const i64 *bodies, const i64 *offsets, u8 *frames) {
    for (i64 row = 0; row < count; row++) {
        const i64 context_size = context_offsets[row + 1] - context_offsets[row] - FRAME_BYTES;
        u8 *out = memcpy(frames + offsets[row] + 12, contexts + context_offsets[row] + 12, context_size);
        out = put_field(out + context_size, 2, bodies[row]);
        for (List *list = lists; list < lists + list_count; list++) {
            i64 at = list->starts[row], steps = list->steps[row];
            if (steps < 0) continue;
            const i64 size = sizes[(list - lists) * count + row];
            out = put_field(out, 1, entry_size(list, size));
            out = put_field((u8 *)memcpy(out, list->key, list->key_size) + list->key_size, 2, size);
            if (has_single_numbers(list)) out = put_single_numbers(out, list, at, steps);
            else for (i64 width; steps--; at += width) out = put_step(out, list, at, width = list->counts ? *list->counts++ : list->width);
        }
        seal_frame(frames + offsets[row], offsets[row + 1] - offsets[row] - FRAME_BYTES);
    }
    return 0;
}
