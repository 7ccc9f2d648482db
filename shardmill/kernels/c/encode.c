/* Columns to framed tf.train.Examples. */
#include "wire.h"

enum { VARINTS = 4 }; /* INTS that are encoded already: `row_offsets` count their bytes */

typedef struct {
    i64 kind;
    const u8 *key; /* the map entry's name field, encoded, then zeros up to 16 bytes */
    i64 key_size;
    const void *values;
    const i64 *byte_offsets; /* of each value, for BYTES */
    const i64 *row_offsets;  /* NULL: every row has `width` values */
    i64 width;
    const u8 *present; /* NULL: in every row */
} Column;

typedef struct { i64 first, stop, packed, list, entry; } Shape;

static inline Shape shape_of(const Column *column, i64 row) {
    Shape s = {.first = column->row_offsets ? column->row_offsets[row] : row * column->width};
    s.stop = column->row_offsets ? column->row_offsets[row + 1] : s.first + column->width;
    if (column->kind == BYTES)
        for (i64 i = s.first; i < s.stop; i++) s.list += field_size(column->byte_offsets[i + 1] - column->byte_offsets[i]);
    else if (column->kind == FLOATS) s.packed = 4 * (s.stop - s.first);
    else if (column->kind == VARINTS) s.packed = s.stop - s.first;
    else for (i64 i = s.first; i < s.stop; i++) s.packed += varint_size(((const u64 *)column->values)[i]);
    if (s.packed) s.list = field_size(s.packed);
    s.entry = column->key_size + field_size(field_size(s.list));
    return s;
}

/* One number under a short name, the commonest feature: all its lengths fit one byte. */
static inline int is_small_scalar(const Column *column) {
    return column->kind != BYTES && !column->row_offsets && column->width == 1 && column->key_size <= 16;
}

/* The size of a row's one string if it is as short as that, and otherwise -1. */
static inline i64 short_string_size(const Column *column, i64 row) {
    if (column->kind != BYTES || column->row_offsets || column->width != 1 || column->key_size > 16) return -1;
    const i64 size = column->byte_offsets[row + 1] - column->byte_offsets[row];
    return size < 128 - 16 - 6 ? size : -1;
}

#define INLINE static inline __attribute__((always_inline))

INLINE i64 scalar_size(const Column *column, i64 kind, i64 row) {
    return kind == FLOATS ? 4 : varint_size(((const u64 *)column->values)[row]);
}

/* `kind` is a constant at each call, so that the compiler makes a loop for each. */
INLINE void measure_small_scalars(const Column column, i64 kind, const i64 *rows, i64 count, i64 *restrict bodies) {
    for (i64 i = 0; i < count; i++) {
        const i64 is_present = !column.present || column.present[rows[i]];
        bodies[i] += -is_present & (8 + column.key_size + scalar_size(&column, kind, rows[i]));
    }
}

/* `bodies` gets the size of each chosen row's Features message, and `offsets` where its frame starts. */
i64 measure_examples(const Column *columns, i64 column_count, const i64 *rows, i64 count, i64 *bodies, i64 *offsets) {
    memset(bodies, 0, count * sizeof(i64));
    for (i64 c = 0; c < column_count; c++) {
        const Column column = columns[c];
        if (is_small_scalar(&column)) {
            if (column.kind == INTS) measure_small_scalars(column, INTS, rows, count, bodies);
            else measure_small_scalars(column, FLOATS, rows, count, bodies);
            continue;
        }
        for (i64 i = 0; i < count; i++) {
            if (column.present && !column.present[rows[i]]) continue;
            const i64 size = short_string_size(&column, rows[i]);
            bodies[i] += size >= 0 ? 8 + column.key_size + size : field_size(shape_of(&column, rows[i]).entry);
        }
    }
    offsets[0] = 0;
    for (i64 i = 0; i < count; i++) offsets[i + 1] = offsets[i] + FRAME_BYTES + field_size(bodies[i]);
    return offsets[count];
}

/* All that comes before one value of `size` bytes, where every length fits one byte. */
INLINE u8 *open_small_feature(u8 *out, const Column *column, const u8 *key, u64 size) {
    const u64 list_tag = column->kind << 3 | 2, key_size = column->key_size;
    const u64 if_empty = 0x12 | 4 << 8 | list_tag << 16 | 2 << 24 | 0x0aULL << 32, lengths = 1 << 8 | 1 << 24 | 1ULL << 40;
    out[0] = 0x0a, out[1] = (u8)(key_size + 6 + size);
    memcpy(out + 2, key, 16);
    store64(out + 2 + key_size, if_empty + size * lengths);
    return out + 8 + key_size;
}

INLINE void put_small_scalars(const Column column, i64 kind, const i64 *rows, i64 count, u8 **restrict ends) {
    u8 key[16];
    memcpy(key, column.key, 16);
    for (i64 i = 0; i < count; i++) {
        const i64 row = rows[i];
        if (column.present && !column.present[row]) continue;
        const u64 value = kind == INTS ? ((const u64 *)column.values)[row] : ((const u32 *)column.values)[row];
        u8 *out = open_small_feature(ends[i], &column, key, scalar_size(&column, kind, row));
        if (kind == INTS) ends[i] = put_varint(out, value);
        else store32(out, (u32)value), ends[i] = out + 4;
    }
}

INLINE u8 *put_feature(u8 *out, const Column *column, i64 row) {
    const u8 *values = column->values;
    const i64 short_size = short_string_size(column, row);
    if (short_size >= 0) {
        out = open_small_feature(out, column, column->key, short_size);
        return copy_short(out, values + column->byte_offsets[row], short_size);
    }
    const Shape s = shape_of(column, row);
    const int list_number = column->kind == VARINTS ? INTS : (int)column->kind;
    out = put_field(out, 1, s.entry);
    memcpy(out, column->key, column->key_size);
    out = put_field(put_field(out + column->key_size, 2, field_size(s.list)), list_number, s.list);
    if (s.packed) out = put_field(out, 1, s.packed);
    if (column->kind == FLOATS) return (u8 *)memcpy(out, values + 4 * s.first, s.packed) + s.packed;
    if (column->kind == INTS) {
        for (i64 i = s.first; i < s.stop; i++) out = put_varint(out, load64(values + 8 * i));
        return out;
    }
    if (column->kind == VARINTS) return (u8 *)memcpy(out, values + s.first, s.packed) + s.packed;
    for (i64 i = s.first; i < s.stop; i++) {
        i64 size = column->byte_offsets[i + 1] - column->byte_offsets[i];
        out = put_field(out, 1, size);
        out = (u8 *)memcpy(out, values + column->byte_offsets[i], size) + size;
    }
    return out;
}

enum { STRIP_ROWS = 32, STRIP_BYTES = 256 << 10 };

/* Goes column by column through a strip of rows that stays in the cache, so that no store waits for the one before.
   A store may run up to 16 bytes past its record, into the framing or the spare bytes at the end of `frames`. */
i64 write_examples(const Column *columns, i64 column_count, const i64 *rows, i64 count, const i64 *bodies,
                   const i64 *offsets, u8 *frames) {
    for (i64 size; count; rows += size, bodies += size, offsets += size, count -= size) {
        u8 *ends[STRIP_ROWS];
        for (size = 0; size < count && size < STRIP_ROWS && offsets[size] - offsets[0] < STRIP_BYTES; size++)
            ends[size] = put_field(frames + offsets[size] + 12, 1, bodies[size]);
        for (i64 c = 0; c < column_count; c++) {
            const Column column = columns[c];
            if (!is_small_scalar(&column)) {
                for (i64 i = 0; i < size; i++)
                    if (!column.present || column.present[rows[i]]) ends[i] = put_feature(ends[i], &column, rows[i]);
            } else if (column.kind == INTS) put_small_scalars(column, INTS, rows, size, ends);
            else put_small_scalars(column, FLOATS, rows, size, ends);
        }
        seal_frames(frames, offsets, size);
    }
    return 0;
}

/* Where each of `count` frames starts. Returns -1 unless they fill `size` bytes exactly. */
i64 locate_frames(const u8 *frames, i64 size, i64 count, i64 *offsets) {
    offsets[0] = 0;
    for (i64 i = 0; i < count; i++) {
        i64 left = size - offsets[i] - FRAME_BYTES;
        if (left < 0 || load64(frames + offsets[i]) > (u64)left) return -1;
        offsets[i + 1] = offsets[i] + FRAME_BYTES + (i64)load64(frames + offsets[i]);
    }
    return offsets[count] == size ? 0 : -1;
}
