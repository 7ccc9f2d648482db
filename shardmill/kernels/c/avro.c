/* Avro's binary encoding to columns, in two passes: the first counts and checks, and the second stores. */
#include "common.h"

enum { NOTHING, LONG, FIXED, BYTES, DECIMAL, RECORD, ARRAY, UNION };
enum { DECIMAL_BYTES = 32 };

/* The schema in preorder, as avro.py lays it out. A node holds a value for each time that the data has one. */
typedef struct {
    i64 kind;
    i64 size; /* a value's bytes, or -1 if a length comes first. LONG: an enum's symbols, or 0. UNION: its branches. */
    i64 past; /* the distance to the node after its descendants */
    i64 count, bytes;
    i64 *numbers; /* LONG: values. UNION: branches. BYTES, ARRAY: where each value ends. NULL while counting. */
    u8 *data;
} Node;

typedef struct { const u8 *at, *end; i64 items_left, fields_left; } Input;

static inline int next_long(Input *in, i64 *value) {
    u64 bits = 0;
    for (int shift = 0; shift < 70 && in->at < in->end; shift += 7) {
        u8 byte = *in->at++;
        bits |= (u64)(byte & 0x7f) << shift;
        if (byte < 0x80) return *value = (i64)(bits >> 1) ^ -(i64)(bits & 1), 1;
    }
    return 0;
}

/* Big-endian of any length, to Arrow's little-endian. Bytes past 32 may only repeat the sign. */
static int put_decimal(const u8 *digits, i64 size, u8 *out) {
    u8 sign = size && digits[0] >= 0x80 ? 0xff : 0;
    for (; size > DECIMAL_BYTES; digits++, size--)
        if (digits[0] != sign || (digits[1] ^ sign) >= 0x80) return 0;
    for (i64 i = 0; out && i < DECIMAL_BYTES; i++) out[i] = i < size ? digits[size - 1 - i] : sign;
    return 1;
}

/* 0 if the data doesn't fit the schema. It recurses no deeper than the schema does. */
static int read_value(Node *node, Input *in) {
    i64 number = 0, size = node->size;
    switch (node->kind) {
    case LONG:
        if (!next_long(in, &number) || (size && (u64)number >= (u64)size)) return 0;
        break;
    case FIXED: case BYTES: case DECIMAL:
        if (size < 0 && !next_long(in, &size)) return 0;
        if ((u64)size > (u64)(in->end - in->at)) return 0;
        if (node->kind == DECIMAL) {
            if (!put_decimal(in->at, size, node->data ? node->data + node->bytes : NULL)) return 0;
        } else if (node->data && size) {
            memcpy(node->data + node->bytes, in->at, size);
        }
        in->at += size;
        number = node->bytes += node->kind == DECIMAL ? DECIMAL_BYTES : size;
        break;
    case RECORD:
        for (Node *field = node + 1; field < node + node->past; field += field->past)
            if (--in->fields_left < 0 || !read_value(field, in)) return 0; /* or null ones would multiply the items */
        break;
    case ARRAY:
        for (i64 items; ; ) {
            if (!next_long(in, &items) || items == INT64_MIN) return 0;
            if (!items) break;
            if (items < 0 && (items = -items, !next_long(in, &size))) return 0;
            if (items > in->items_left) return 0; /* nulls take no bytes, so nothing else would end this */
            in->items_left -= items;
            while (items--)
                if (!read_value(node + 1, in)) return 0;
        }
        number = node[1].count;
        break;
    case UNION: {
        if (!next_long(in, &number) || (u64)number >= (u64)size) return 0;
        Node *branch = node + 1;
        for (i64 i = 0; i < number; i++) branch += branch->past;
        if (!read_value(branch, in)) return 0;
    }
    }
    if (node->numbers) node->numbers[node->count] = number;
    node->count++;
    return 1;
}

/* Read up to `most_rows` rows, and no more once `most_bytes` are used. Returns how many, or -1 - the place of a bad
 * one. `used` gets their bytes. */
i64 read_avro(Node *nodes, const u8 *data, i64 size, i64 most_rows, i64 most_bytes, i64 *used) {
    Input in = {data, data + size, size + (1 << 20), 64 * size + (1 << 22)};
    i64 rows = 0;
    for (; rows < most_rows && in.at - data < most_bytes; rows++)
        if (!read_value(nodes, &in)) return -1 - rows;
    *used = in.at - data;
    return rows;
}
