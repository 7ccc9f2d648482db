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

static inline i64 scalar_size(const Column *column, i64 row) {
    return column->kind == FLOATS ? 4 : varint_size(((const u64 *)column->values)[row]);
}

/* `bodies` gets the size of each chosen row's Features message, and `offsets` where its frame starts. */
i64 measure_examples(const Column *columns, i64 column_count, const i64 *rows, i64 count, i64 *bodies, i64 *offsets) {
    memset(bodies, 0, count * sizeof(i64));
    for (i64 c = 0; c < column_count; c++) {
        const Column column = columns[c];
        const int small = is_small_scalar(&column);
        for (i64 i = 0; i < count; i++) {
            if (column.present && !column.present[rows[i]]) continue;
            const i64 size = small ? scalar_size(&column, rows[i]) : short_string_size(&column, rows[i]);
            bodies[i] += size >= 0 ? 8 + column.key_size + size : field_size(shape_of(&column, rows[i]).entry);
        }
    }
    offsets[0] = 0;
    for (i64 i = 0; i < count; i++) offsets[i + 1] = offsets[i] + FRAME_BYTES + field_size(bodies[i]);
    return offsets[count];
}

/* All that comes before one value of `size` bytes, where every length fits one byte. */
static inline u8 *open_small_feature(u8 *out, const Column *column, u64 size) {
    const u64 list_tag = column->kind << 3 | 2, key_size = column->key_size;
    out[0] = 0x0a, out[1] = (u8)(key_size + 6 + size);
    memcpy(out + 2, column->key, 16);
    store64(out + 2 + key_size, 0x12 | (size + 4) << 8 | list_tag << 16 | (size + 2) << 24 | 0x0aULL << 32 | size << 40);
    return out + 8 + key_size;
}

static inline u8 *put_small_scalar(u8 *out, const Column *column, i64 row) {
    if (column->kind == INTS) {
        const u64 value = ((const u64 *)column->values)[row];
        return put_varint(open_small_feature(out, column, varint_size(value)), value);
    }
    store32(out = open_small_feature(out, column, 4), ((const u32 *)column->values)[row]);
    return out + 4;
}

static u8 *put_feature(u8 *out, const Column *column, i64 row) {
    const u8 *values = column->values;
    const i64 short_size = short_string_size(column, row);
    if (short_size >= 0)
        return copy_short(open_small_feature(out, column, short_size), values + column->byte_offsets[row], short_size);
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

enum { SEALING_LAG = 4 };

static inline void seal(u8 *frames, const i64 *offsets, i64 i) {
    seal_frame(frames + offsets[i], offsets[i + 1] - offsets[i] - FRAME_BYTES);
}

/* `frames` has 16 spare bytes at its end. */
i64 write_examples(const Column *columns, i64 column_count, const i64 *rows, i64 count, const i64 *bodies,
                   const i64 *offsets, u8 *frames) {
    for (i64 i = 0; i < count; i++) {
        u8 *out = put_field(frames + offsets[i] + 12, 1, bodies[i]);
        const i64 row = rows[i];
        for (const Column *column = columns; column < columns + column_count; column++)
            if (!column->present || column->present[row])
                out = is_small_scalar(column) ? put_small_scalar(out, column, row) : put_feature(out, column, row);
        /* Some frames later, when the stores have settled and the bytes are still in the cache. */
        if (i >= SEALING_LAG) seal(frames, offsets, i - SEALING_LAG);
    }
    for (i64 i = count < SEALING_LAG ? 0 : count - SEALING_LAG; i < count; i++) seal(frames, offsets, i);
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
