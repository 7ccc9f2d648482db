/* Columns to framed tf.train.Examples. */
#include "wire.h"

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
    else for (i64 i = s.first; i < s.stop; i++) s.packed += varint_size(((const u64 *)column->values)[i]);
    if (s.packed) s.list = field_size(s.packed);
    s.entry = column->key_size + field_size(field_size(s.list));
    return s;
}

/* One number under a short name, the commonest feature: all its lengths fit one byte. */
static inline int is_small_scalar(const Column *column) {
    return column->kind != BYTES && !column->row_offsets && column->width == 1 && column->key_size <= 16;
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
        for (i64 i = 0; i < count; i++)
            if (!column.present || column.present[rows[i]])
                bodies[i] += small ? 8 + column.key_size + scalar_size(&column, rows[i])
                                   : field_size(shape_of(&column, rows[i]).entry);
    }
    offsets[0] = 0;
    for (i64 i = 0; i < count; i++) offsets[i + 1] = offsets[i] + FRAME_BYTES + field_size(bodies[i]);
    return offsets[count];
}

static inline u8 *put_small_scalar(u8 *out, const Column *column, i64 row) {
    u64 size = scalar_size(column, row), list_tag = column->kind << 3 | 2;
    out = put_field(out, 1, column->key_size + 6 + size);
    memcpy(out, column->key, 16);
    out += column->key_size;
    store64(out, 0x12 | (size + 4) << 8 | list_tag << 16 | (size + 2) << 24 | 0x0aULL << 32 | size << 40);
    if (column->kind == INTS) return put_varint(out + 6, ((const u64 *)column->values)[row]);
    store32(out + 6, ((const u32 *)column->values)[row]);
    return out + 10;
}

static u8 *put_feature(u8 *out, const Column *column, i64 row) {
    const Shape s = shape_of(column, row);
    const u8 *values = column->values;
    out = put_field(out, 1, s.entry);
    memcpy(out, column->key, column->key_size);
    out = put_field(put_field(out + column->key_size, 2, field_size(s.list)), (int)column->kind, s.list);
    if (s.packed) out = put_field(out, 1, s.packed);
    if (column->kind == FLOATS) return (u8 *)memcpy(out, values + 4 * s.first, s.packed) + s.packed;
    if (column->kind == INTS) {
        for (i64 i = s.first; i < s.stop; i++) out = put_varint(out, load64(values + 8 * i));
        return out;
    }
    for (i64 i = s.first; i < s.stop; i++) {
        i64 size = column->byte_offsets[i + 1] - column->byte_offsets[i];
        out = put_field(out, 1, size);
        out = (u8 *)memcpy(out, values + column->byte_offsets[i], size) + size;
    }
    return out;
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
        store64(frames + offsets[i], field_size(bodies[i]));
    }
    for (i64 i = 0; i < count; i++) {
        u8 *frame = frames + offsets[i];
        i64 size = offsets[i + 1] - offsets[i] - FRAME_BYTES;
        store32(frame + 8, masked_crc32c(frame, 8));
        store32(frame + 12 + size, masked_crc32c(frame + 12, size));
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
