/* Reading: TFRecord frames to records, and tf.train.Examples to columns. The bytes may be damaged or foreign. */
#include "common.h"

/* ---- Frames: an 8-byte length, its checksum, the record, its checksum ---- */

enum { FRAME_HEAD = 12, FRAME_OVERHEAD = 16 };
enum { FRAMES_OK, FRAMES_BAD_LENGTH, FRAMES_BAD_RECORD };

/* Note where each whole record lies, and return their number. `starts` and `stops` have room for size / 16.
 * `state` gets the bytes consumed, the fault that ended the walk, and the length of a record that is not all there. */
i64 walk_frames(const u8 *data, i64 size, i64 *starts, i64 *stops, i64 *state) {
    i64 at = 0, count = 0, fault = FRAMES_OK;
    u64 unfinished = 0;
    while (size - at >= FRAME_HEAD) {
        if (masked_crc32c(data + at, 8) != load32(data + at + 8)) { fault = FRAMES_BAD_LENGTH; break; }
        u64 length = load64(data + at);
        if (size - at < FRAME_OVERHEAD || length > (u64)(size - at - FRAME_OVERHEAD)) { unfinished = length; break; }
        const u8 *record = data + at + FRAME_HEAD;
        if (masked_crc32c(record, length) != load32(record + length)) { fault = FRAMES_BAD_RECORD; break; }
        starts[count] = at + FRAME_HEAD;
        stops[count++] = at + FRAME_HEAD + length;
        at += FRAME_OVERHEAD + length;
    }
    state[0] = at;
    state[1] = fault;
    state[2] = unfinished > INT64_MAX ? INT64_MAX : (i64)unfinished;
    return count;
}

/* Copy runs of bytes end to end. */
i64 gather_spans(const u8 *data, const i64 *starts, const i64 *stops, i64 count, u8 *out) {
    i64 at = 0;
    for (i64 i = 0; i < count; i++) {
        if (stops[i] == starts[i]) continue;
        memcpy(out + at, data + starts[i], stops[i] - starts[i]);
        at += stops[i] - starts[i];
    }
    return at;
}

/* ---- Protocol buffers. Every read goes through `next_field` or `next_varint`, which stay inside their span. ---- */

enum { VARINT = 0, FIXED64 = 1, DELIMITED = 2, FIXED32 = 5 };
enum { NO_LIST, BYTES_LIST, FLOAT_LIST, INT64_LIST }; /* the field numbers of tf.train.Feature */
#define TAG(number, wire_type) ((number) << 3 | (wire_type))
#define INLINE static inline __attribute__((always_inline))

typedef struct { const u8 *at, *end; } Span;

INLINE int next_varint(Span *span, u64 *value) {
    if (LIKELY(span->at < span->end && *span->at < 0x80)) { *value = *span->at++; return 1; }
    *value = 0;
    for (int shift = 0; shift < 70 && span->at < span->end; shift += 7) {
        u8 byte = *span->at++;
        *value |= (u64)(byte & 0x7f) << shift;
        if (byte < 0x80) return 1;
    }
    return 0;
}

/* The next field's tag, or 0 if it is malformed. `body` gets the bytes of its value. */
INLINE u64 next_field(Span *message, Span *body) {
    u64 tag, size;
    if (UNLIKELY(!next_varint(message, &tag) || tag < TAG(1, 0))) return 0;
    if (LIKELY((tag & 7) == DELIMITED)) {
        if (UNLIKELY(!next_varint(message, &size))) return 0;
    } else if ((tag & 7) == VARINT) {
        Span rest = *message;
        if (!next_varint(&rest, &size)) return 0;
        size = rest.at - message->at;
    } else if ((tag & 7) == FIXED32 || (tag & 7) == FIXED64) {
        size = (tag & 7) == FIXED32 ? 4 : 8;
    } else {
        return 0;
    }
    if (UNLIKELY(size > (u64)(message->end - message->at))) return 0;
    *body = (Span){message->at, message->at + size};
    message->at += size;
    return tag;
}

/* A place among an Example's features. */
typedef struct { Span example, features; int has_other_fields; } Cursor;

/* 1 with the next feature's name and message, 0 at the end, -1 if malformed. */
INLINE int next_feature(Cursor *cursor, Span *name, Span *feature) {
    Span entry, body;
    for (u64 tag = 0; tag != TAG(1, DELIMITED);) {
        while (cursor->features.at == cursor->features.end) {
            if (cursor->example.at == cursor->example.end) return 0;
            if (!(tag = next_field(&cursor->example, &body))) return -1;
            if (tag == TAG(1, DELIMITED)) cursor->features = body;
            else cursor->has_other_fields = 1;
        }
        if (!(tag = next_field(&cursor->features, &entry))) return -1;
    }
    *name = *feature = (Span){entry.at, entry.at};
    while (entry.at < entry.end) {
        u64 tag = next_field(&entry, &body);
        if (tag == TAG(1, DELIMITED)) *name = body;
        else if (tag == TAG(2, DELIMITED)) *feature = body;
        else if (!tag) return -1;
    }
    return 1;
}

/* Which list a Feature holds, or -1 if malformed. A list of another kind replaces those before it, so `feature` is
 * narrowed to the ones that count. */
INLINE int kind_of(Span *feature) {
    int kind = NO_LIST;
    for (Span rest = *feature, body; rest.at < rest.end;) {
        const u8 *start = rest.at;
        u64 tag = next_field(&rest, &body), number = tag >> 3;
        if (!tag) return -1;
        if ((tag & 7) == DELIMITED && number <= INT64_LIST && (int)number != kind) {
            kind = number;
            feature->at = start;
        }
    }
    return kind;
}

/* Count a Feature's values, packed or not; -1 if malformed. With `out`, also store them: int64s, floats, or for
 * bytes their offsets from `base`, with the ends in `stops`. */
INLINE i64 read_values(Span feature, int kind, void *out, i64 *stops, const u8 *base) {
    i64 count = 0;
    for (Span list, body; feature.at < feature.end;) {
        u64 tag = next_field(&feature, &list);
        if (!tag) return -1;
        if (tag != TAG((u64)kind, DELIMITED)) continue;
        while (list.at < list.end) {
            if (!(tag = next_field(&list, &body))) return -1;
            if (kind == INT64_LIST && (tag == TAG(1, DELIMITED) || tag == TAG(1, VARINT))) {
                for (u64 value; body.at < body.end; count++) {
                    if (!next_varint(&body, &value)) return -1;
                    if (out) ((u64 *)out)[count] = value;
                }
            } else if (kind == FLOAT_LIST && (tag == TAG(1, DELIMITED) || tag == TAG(1, FIXED32))) {
                i64 size = body.end - body.at;
                if (size % 4) return -1;
                if (out && size) memcpy((float *)out + count, body.at, size);
                count += size / 4;
            } else if (kind == BYTES_LIST && tag == TAG(1, DELIMITED)) {
                if (out) ((i64 *)out)[count] = body.at - base, stops[count] = body.end - base;
                count++;
            }
        }
    }
    return count;
}

/* For one record of unknown content: the (name's start, name's stop, kind) of each feature, in room for size / 2.
 * Returns their number, or -1 if it is no Example. */
i64 list_features(const u8 *record, i64 size, i64 *found) {
    Cursor cursor = {{record, record + size}, {record, record}, 0};
    Span name, feature;
    i64 count = 0;
    for (int more; (more = next_feature(&cursor, &name, &feature)); count++) {
        int kind = more < 0 ? -1 : kind_of(&feature);
        if (kind < 0) return -1;
        found[3 * count] = name.at - record;
        found[3 * count + 1] = name.end - record;
        found[3 * count + 2] = kind;
    }
    return cursor.has_other_fields ? -1 : count;
}

/* ---- Examples to columns, in two passes: `locate_features` sizes the output, and `fill_columns` writes it ---- */

/* One wanted feature, as decode.py lays it out. They are sorted by name. */
typedef struct {
    i64 name_start, name_size, kind;
    i64 width; /* values a record, or -1 for any number */
    i64 fill;  /* stands for a missing int */
} Wanted;

enum { DECODED, MALFORMED, WRONG_KIND, WRONG_WIDTH };

INLINE int compare_name(Span name, const Wanted *wanted, const u8 *names) {
    i64 size = name.end - name.at, shared = size < wanted->name_size ? size : wanted->name_size;
    int order = shared ? memcmp(name.at, names + wanted->name_start, shared) : 0;
    return order ? order : (size > wanted->name_size) - (size < wanted->name_size);
}

static i64 find_name(Span name, const Wanted *wanted, i64 wanted_count, const u8 *names) {
    for (i64 low = 0, high = wanted_count; low < high;) {
        i64 middle = (low + high) / 2;
        int order = compare_name(name, wanted + middle, names);
        if (!order) return middle;
        if (order < 0) high = middle;
        else low = middle + 1;
    }
    return -1;
}

#define IS_FEATURE_LIST 0x80000000u /* marks the start of a place */

/* As `read_values`, over all the steps of a FeatureList; -2 if one holds another kind. */
INLINE i64 read_steps(Span steps, int kind, u8 *out, i64 *stops, const u8 *base) {
    i64 count = 0;
    for (Span step; steps.at < steps.end;) {
        if (next_field(&steps, &step) != TAG(1, DELIMITED)) return -1;
        const int own = kind_of(&step);
        if (own != NO_LIST && own != kind) return own < 0 ? -1 : -2;
        u8 *next = out ? out + count * (kind == FLOAT_LIST ? 4 : 8) : NULL;
        i64 more = read_values(step, kind, next, stops ? stops + count : NULL, base);
        if (more < 0) return -1;
        count += more;
    }
    return count;
}

/* What `locate_features` does for one record's feature lists, whose steps are read end to end. `places` and `counts`
 * are the record's own, and have `stride` cells from one feature to the next. */
static int locate_feature_lists(Span record, const Wanted *wanted, i64 wanted_count, const u8 *names, i64 stride,
                                u32 (*places)[2], i32 *counts, i64 *where) {
    for (Span rest = record, lists, name, steps; rest.at < rest.end;) {
        if (next_field(&rest, &lists) != TAG(2, DELIMITED)) continue; /* the first pass found each field sound */
        Cursor cursor = {{record.end, record.end}, lists, 0};
        for (int more; (more = next_feature(&cursor, &name, &steps));) {
            if (more < 0) return MALFORMED;
            i64 column = where[1] = find_name(name, wanted, wanted_count, names);
            if (column < 0) continue;
            i64 count = where[2] = read_steps(steps, (int)wanted[column].kind, NULL, NULL, NULL);
            if (count < 0) return count == -1 ? MALFORMED : WRONG_KIND;
            if (count && wanted[column].width >= 0 && count != wanted[column].width) return WRONG_WIDTH;
            places[column * stride][0] = (u32)(steps.at - record.at) | IS_FEATURE_LIST;
            places[column * stride][1] = steps.end - record.at;
            counts[column * stride] = count;
        }
    }
    return DECODED;
}

/* `places` and `counts` are [wanted_count][record_count] and start as zeros. They get where each feature lies in its
 * record, and how many values it has. `follower` is wanted_count + 1 zeros. On a fault, `where` gets the record, the
 * feature and the number of values. Records are under 2 GB, as protocol buffers are. */
i64 locate_features(const u8 *data, const i64 *starts, const i64 *stops, i64 record_count, const Wanted *wanted,
                    i64 wanted_count, const u8 *names, i64 *follower, u32 (*places)[2], i32 *counts, i64 *where) {
    for (i64 row = 0; row < record_count; row++) {
        const u8 *record = data + starts[row];
        Cursor cursor = {{record, data + stops[row]}, {record, record}, 0};
        Span name, feature;
        where[0] = row;
        if (stops[row] - starts[row] > INT32_MAX) return MALFORMED;
        i64 previous = wanted_count;
        for (int more; (more = next_feature(&cursor, &name, &feature));) {
            if (more < 0) return MALFORMED;
            /* Records mostly list their features in one order, so what followed last time is tried first. */
            i64 column = follower[previous];
            if (!wanted_count || compare_name(name, wanted + column, names)) {
                if ((column = find_name(name, wanted, wanted_count, names)) < 0) continue;
                follower[previous] = column;
            }
            where[1] = previous = column;
            int kind = kind_of(&feature);
            i64 count = kind < 0 ? -1 : read_values(feature, kind, NULL, NULL, NULL);
            where[2] = count;
            if (count < 0) return MALFORMED;
            if (kind != NO_LIST && kind != wanted[column].kind) return WRONG_KIND;
            if (count && wanted[column].width >= 0 && count != wanted[column].width) return WRONG_WIDTH;
            i64 cell = column * record_count + row;
            places[cell][0] = feature.at - record;
            places[cell][1] = feature.end - record;
            counts[cell] = count;
        }
        if (UNLIKELY(cursor.has_other_fields) && wanted_count) {
            Span whole = {record, data + stops[row]};
            int fault = locate_feature_lists(whole, wanted, wanted_count, names, record_count, places + row, counts + row, where);
            if (fault) return fault;
        }
    }
    return DECODED;
}

/* Write the columns one after another, each into the array for its kind. A column of fixed width gets that many
 * values from every record: NaN, the fill or empty bytes where it is missing. */
i64 fill_columns(const u8 *data, const i64 *starts, i64 record_count, const Wanted *wanted, i64 wanted_count,
                 const u32 (*places)[2], const i32 *counts, i64 *ints, float *floats, i64 *byte_starts,
                 i64 *byte_stops) {
    for (i64 column = 0, cell = 0; column < wanted_count; column++) {
        i64 kind = wanted[column].kind, width = wanted[column].width;
        for (i64 row = 0; row < record_count; row++, cell++) {
            const u8 *record = data + starts[row];
            Span feature = {record + (places[cell][0] & ~IS_FEATURE_LIST), record + places[cell][1]};
            if (!counts[cell]) {
                for (i64 i = 0; i < width; i++) {
                    if (kind == INT64_LIST) *ints++ = wanted[column].fill;
                    else if (kind == FLOAT_LIST) *floats++ = __builtin_nanf("");
                    else *byte_starts++ = *byte_stops++ = 0;
                }
            } else if (UNLIKELY(places[cell][0] & IS_FEATURE_LIST)) {
                if (kind == INT64_LIST) ints += read_steps(feature, INT64_LIST, (u8 *)ints, NULL, NULL);
                else if (kind == FLOAT_LIST) floats += read_steps(feature, FLOAT_LIST, (u8 *)floats, NULL, NULL);
                else read_steps(feature, BYTES_LIST, (u8 *)byte_starts, byte_stops, data);
                if (kind == BYTES_LIST) byte_starts += counts[cell], byte_stops += counts[cell];
            } else if (kind == INT64_LIST) {
                ints += read_values(feature, INT64_LIST, ints, NULL, NULL);
            } else if (kind == FLOAT_LIST) {
                floats += read_values(feature, FLOAT_LIST, floats, NULL, NULL);
            } else {
                read_values(feature, BYTES_LIST, byte_starts, byte_stops, data);
                byte_starts += counts[cell];
                byte_stops += counts[cell];
            }
        }
    }
    return 0;
}

/* ---- Records of unknown content, as input: Examples, and SequenceExamples with their lists of Features ---- */

/* As `next_feature`, among the feature lists. A FeatureList's steps are laid out as a BytesList's values are. */
INLINE int next_sequence(Cursor *cursor, Span *name, Span *steps) {
    for (Span body; ; ) {
        Cursor inner = {{cursor->example.end, cursor->example.end}, cursor->features, 0};
        int more = next_feature(&inner, name, steps);
        cursor->features = inner.features;
        if (more || cursor->example.at == cursor->example.end) return more;
        u64 tag = next_field(&cursor->example, &body);
        if (tag == TAG(2, DELIMITED)) cursor->features = body;
        else if (tag != TAG(1, DELIMITED)) return -1;
    }
}

/* The kind of a Feature whose values are all sound, or -1. */
INLINE int checked_kind(Span feature) {
    int kind = kind_of(&feature);
    return kind < 0 || read_values(feature, kind, NULL, NULL, NULL) < 0 ? -1 : kind;
}

static int kind_of_steps(Span steps) {
    int kind = NO_LIST;
    for (Span step; steps.at < steps.end;) {
        int own = next_field(&steps, &step) == TAG(1, DELIMITED) ? checked_kind(step) : -1;
        if (own < 0 || (own && kind && own != kind)) return -1;
        if (own) kind = own;
    }
    return kind;
}

typedef struct { i64 name_start, name_stop, is_sequence, kind; } Found;
typedef struct { const u8 *data; i32 *slots; u64 mask; Found *found; i64 count, room; } Survey;
enum { SURVEYED, NO_EXAMPLE, OTHER_KIND, NO_ROOM };

static int add_name(Survey *survey, Span name, int is_sequence, int kind) {
    if (kind < 0) return NO_EXAMPLE;
    i64 size = name.end - name.at;
    for (u64 slot = fingerprint64(name.at, size);; slot++) {
        i32 *place = survey->slots + (slot & survey->mask);
        if (!*place) {
            if (survey->count == survey->room) return NO_ROOM;
            survey->found[survey->count] = (Found){name.at - survey->data, name.end - survey->data, is_sequence, kind};
            return *place = ++survey->count, SURVEYED;
        }
        Found *held = survey->found + *place - 1;
        if (held->name_stop - held->name_start != size) continue;
        if (size && memcmp(survey->data + held->name_start, name.at, size)) continue;
        if (held->is_sequence != is_sequence || (kind && held->kind && kind != held->kind)) return OTHER_KIND;
        return held->kind |= kind, SURVEYED;
    }
}

/* The features of the first records, as far as those agree on each one's kind and make no more than `most_cells`.
 * `slots` are zeros, a power of two and more than `room`. Returns how many records; `state` gets the number of
 * features, and why the next record was left. */
i64 survey_features(const u8 *data, const i64 *starts, const i64 *stops, i64 record_count, i64 most_cells, i32 *slots,
                    i64 slot_count, Found *found, i64 room, i64 *state) {
    Survey survey = {data, slots, slot_count - 1, found, 0, room};
    for (i64 row = 0; row < record_count; row++) {
        const u8 *record = data + starts[row];
        int fault = stops[row] - starts[row] > INT32_MAX ? NO_EXAMPLE : SURVEYED, more;
        Span name, feature;
        Cursor cursor = {{record, data + stops[row]}, {record, record}, 0};
        while (!fault && (more = next_feature(&cursor, &name, &feature)))
            fault = more < 0 ? NO_EXAMPLE : add_name(&survey, name, 0, checked_kind(feature));
        Cursor lists = {{record, data + stops[row]}, {record, record}, 0};
        while (!fault && cursor.has_other_fields && (more = next_sequence(&lists, &name, &feature)))
            fault = more < 0 ? NO_EXAMPLE : add_name(&survey, name, 1, kind_of_steps(feature));
        if ((state[1] = fault) || (row && (row + 1) * survey.count > most_cells)) return row;
        state[0] = survey.count;
    }
    return record_count;
}

/* One feature list of surveyed records. Without `spans`, each record's number of steps goes in `counts`, or -1 if it
 * lacks the list. With them, each step's Feature goes there as a start and a stop, and its number of values in `counts`. */
i64 locate_steps(const u8 *data, const i64 *starts, const i64 *stops, i64 record_count, const u8 *wanted,
                 i64 wanted_size, i64 *counts, i64 (*spans)[2]) {
    for (i64 row = 0; row < record_count; row++) {
        Cursor cursor = {{data + starts[row], data + stops[row]}, {data, data}, 0};
        Span name, steps, own = {NULL, NULL}, step;
        while (next_sequence(&cursor, &name, &steps) > 0)
            if (name.end - name.at == wanted_size && (!wanted_size || !memcmp(name.at, wanted, wanted_size))) own = steps;
        i64 count = own.at ? 0 : -1;
        for (; own.at != own.end && next_field(&own, &step); count++) {
            if (!spans) continue;
            int kind = kind_of(&step);
            (*spans)[0] = step.at - data, (*spans++)[1] = step.end - data;
            *counts++ = kind > 0 ? read_values(step, kind, NULL, NULL, NULL) : 0;
        }
        if (!spans) counts[row] = count;
    }
    return 0;
}

/* The values of those steps: numbers in `out`, or for bytes their starts there and their ends in `stops`. */
i64 fill_steps(const u8 *data, const i64 (*spans)[2], i64 count, i64 kind, u8 *out, i64 *stops) {
    for (i64 i = 0, at = 0; i < count; i++) {
        Span step = {data + spans[i][0], data + spans[i][1]};
        at += read_values(step, kind, out + at * (kind == FLOAT_LIST ? 4 : 8), stops + at, data);
    }
    return 0;
}

/* Walk frames by their lengths alone, over those that start in the first `limit` bytes. With `must_search`, start at
 * the first bytes that look like a frame's head. Returns how many, or -1 at a bad head; `ends` gets where they start
 * and stop. `size` is at least `limit`, and 12 more if the file has them. */
i64 skip_frames(const u8 *data, i64 size, i64 limit, i64 must_search, i64 *ends) {
    i64 at = 0, count = 0;
    while (must_search && at < limit && size - at >= FRAME_HEAD &&
           (load64(data + at) > INT32_MAX || masked_crc32c(data + at, 8) != load32(data + at + 8)))
        at++;
    for (ends[0] = at; at < limit; count++) {
        if (size - at < FRAME_HEAD || load64(data + at) > INT32_MAX) return -1;
        if (masked_crc32c(data + at, 8) != load32(data + at + 8)) return -1;
        at += FRAME_OVERHEAD + load64(data + at);
    }
    ends[1] = at;
    return count;
}
