/* Examples that overlap. Each value is encoded once, and a feature is then one copy of a span of those bytes. */
#include "wire.h"

/* `offsets` gets where each value starts in `out`, which has 10 bytes for each and 4 to spare. */
i64 encode_varints(const u64 *values, i64 count, i64 *offsets, u8 *out) {
    offsets[0] = 0;
    for (i64 i = 0; i < count; i++) offsets[i + 1] = put_varint(out + offsets[i], values[i]) - out;
    return 0;
}

/* As the values of a BytesList. `out` has room for them, 6 more bytes for each, and 4 to spare. */
i64 encode_byte_values(const i64 *bounds, const u8 *data, i64 count, i64 *offsets, u8 *out) {
    offsets[0] = 0;
    for (i64 i = 0; i < count; i++) {
        const i64 size = bounds[i + 1] - bounds[i];
        u8 *at = put_field(out + offsets[i], 1, size);
        if (size) memcpy(at, data + bounds[i], size);
        offsets[i + 1] = at + size - out;
    }
    return 0;
}

typedef struct {
    i64 kind;
    const u8 *key; /* the map entry's name field, encoded */
    i64 key_size;
    const u8 *data;
    const i64 *starts, *stops;
    const u8 *present; /* NULL: in every example */
} Cut;

static inline i64 list_size(const Cut *cut, i64 size) { return cut->kind == BYTES || !size ? size : field_size(size); }

static inline i64 entry_size(const Cut *cut, i64 list) { return cut->key_size + field_size(field_size(list)); }

/* `bodies` gets the size of each example's Features message, and `offsets` where its frame starts. */
i64 measure_cuts(const Cut *cuts, i64 cut_count, i64 count, i64 *bodies, i64 *offsets) {
    memset(bodies, 0, count * sizeof(i64));
    for (const Cut *cut = cuts; cut < cuts + cut_count; cut++)
        for (i64 i = 0; i < count; i++)
            if (!cut->present || cut->present[i])
                bodies[i] += field_size(entry_size(cut, list_size(cut, cut->stops[i] - cut->starts[i])));
    offsets[0] = 0;
    for (i64 i = 0; i < count; i++) offsets[i + 1] = offsets[i] + FRAME_BYTES + field_size(bodies[i]);
    return offsets[count];
}

/* `frames` has 16 spare bytes at its end. */
i64 write_cuts(const Cut *cuts, i64 cut_count, i64 count, const i64 *bodies, const i64 *offsets, u8 *frames) {
    for (i64 i = 0; i < count; i++) {
        u8 *out = put_field(frames + offsets[i] + 12, 1, bodies[i]);
        for (const Cut *cut = cuts; cut < cuts + cut_count; cut++) {
            if (cut->present && !cut->present[i]) continue;
            const i64 size = cut->stops[i] - cut->starts[i], list = list_size(cut, size);
            out = put_field(out, 1, entry_size(cut, list));
            if (LIKELY(cut->key_size <= 16)) memcpy(out, cut->key, 16);
            else memcpy(out, cut->key, cut->key_size);
            out = put_field(put_field(out + cut->key_size, 2, field_size(list)), (int)cut->kind, list);
            if (list != size) out = put_field(out, 1, size);
            if (size) out = (u8 *)memcpy(out, cut->data + cut->starts[i], size) + size;
        }
        store64(frames + offsets[i], field_size(bodies[i]));
    }
    for (i64 i = 0; i < count; i++) {
        u8 *frame = frames + offsets[i];
        const i64 size = offsets[i + 1] - offsets[i] - FRAME_BYTES;
        store32(frame + 8, masked_crc32c(frame, 8));
        store32(frame + 12 + size, masked_crc32c(frame + 12, size));
    }
    return 0;
}
