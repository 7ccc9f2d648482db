/* Keys whose bytes compare as their values do, and sorting by them. No key is the start of another. */
#include "common.h"

enum { TEXT = 0x01, ZERO = 0x80, MISSING = 0xFF }; /* a field's first byte; an integer's is ZERO, give or take its size */

/* Each `append` writes one field at every row's cursor, and moves the cursor on. With no `out` it only moves it. */
i64 append_ordered_ints(const i64 *values, const u8 *valid, i64 count, i64 descends, i64 *cursors, u8 *out) {
    for (i64 i = 0; i < count; i++) {
        const i64 value = values[i] ^ -descends, is_valid = !valid || valid[i];
        const u64 size_bits = value < 0 ? ~value : value;
        const i64 size = is_valid && size_bits ? (71 - __builtin_clzll(size_bits)) / 8 : 0;
        if (out) {
            u8 *at = out + cursors[i];
            *at++ = !is_valid ? MISSING : value < 0 ? ZERO - 1 - size : ZERO + size;
            for (i64 left = size; left--;) *at++ = (u8)(value >> 8 * left);
        }
        cursors[i] += 1 + size;
    }
    return 0;
}

/* Two zeros end a text, and a zero of its own is followed by 0xFF. */
i64 append_ordered_texts(const i64 *offsets, const u8 *data, const u8 *valid, i64 count, i64 descends, i64 *cursors,
                         u8 *out) {
    const u8 flip = (u8)-descends;
    for (i64 i = 0; i < count; i++) {
        i64 at = cursors[i];
        const int is_valid = !valid || valid[i];
        if (out) out[at] = is_valid ? TEXT : MISSING;
        at++;
        if (is_valid && !out) {
            for (i64 j = offsets[i]; j < offsets[i + 1]; j++) at += 1 + !data[j];
            at += 2;
        } else if (is_valid) {
            for (i64 j = offsets[i]; j < offsets[i + 1]; j++) {
                out[at++] = data[j] ^ flip;
                if (UNLIKELY(!data[j])) out[at++] = 0xFF ^ flip;
            }
            out[at++] = flip, out[at++] = flip;
        }
        cursors[i] = at;
    }
    return 0;
}

enum { AHEAD = 8 }; /* after the first round the strings lie anywhere in memory, so they are fetched early */

typedef struct { u64 word; i64 place; } Item;

/* Eight bytes from `depth` on, as a number that compares as they do. */
static inline u64 word_at(const u8 *text, i64 size, i64 depth) {
    if (LIKELY(depth + 8 <= size)) return __builtin_bswap64(load64(text + depth));
    u64 word = 0;
    for (i64 i = depth; i < size; i++) word |= (u64)text[i] << (56 - 8 * (i - depth));
    return word;
}

static void insertion_sort(Item *items, i64 count) {
    for (i64 i = 1; i < count; i++) {
        const Item item = items[i];
        i64 j = i;
        for (; j && items[j - 1].word > item.word; j--) items[j] = items[j - 1];
        items[j] = item;
    }
}

/* A radix sort, from the highest eight bits in which the words differ. */
static void sort_words(Item *items, Item *spare, i64 count) {
    if (count <= 40) {
        insertion_sort(items, count);
        return;
    }
    u64 differing = 0, is_unsorted = 0;
    for (i64 i = 1; i < count; i++) {
        differing |= items[i].word ^ items[0].word;
        is_unsorted |= items[i].word < items[i - 1].word;
    }
    if (!is_unsorted) return;
    const int shift = differing >> 8 ? 56 - __builtin_clzll(differing) : 0;
    i64 ends[257] = {0};
    for (i64 i = 0; i < count; i++) ends[(items[i].word >> shift & 255) + 1]++;
    for (int digit = 0; digit < 256; digit++) ends[digit + 1] += ends[digit];
    for (i64 i = 0; i < count; i++) spare[ends[items[i].word >> shift & 255]++] = items[i];
    memcpy(items, spare, count * sizeof(Item));
    for (i64 digit = 0, start = 0; shift && digit < 256; start = ends[digit++])
        if (ends[digit] - start > 1) sort_words(items + start, spare, ends[digit] - start);
}

/* Of items whose first `depth` bytes are equal. Only runs that are not the longest recurse, so the stack stays low. */
static void sort_from(const i64 *bounds, i64 step, const u8 *data, Item *items, Item *spare, i64 count, i64 depth) {
    for (; count > 1; depth += 8) {
        int has_more = 0;
        for (i64 i = 0; i < count; i++) {
            const i64 *own = bounds + items[i].place * step;
            if (i + 2 * AHEAD < count) {
                __builtin_prefetch(bounds + items[i + 2 * AHEAD].place * step);
                __builtin_prefetch(data + bounds[items[i + AHEAD].place * step] + depth);
            }
            items[i].word = word_at(data + own[0], own[1] - own[0], depth);
            has_more |= own[1] - own[0] > depth + 8;
        }
        sort_words(items, spare, count);
        if (!has_more) return;
        i64 longest_start = 0, longest = 0;
        for (i64 start = 0, stop; start < count; start = stop) {
            for (stop = start + 1; stop < count && items[stop].word == items[start].word;) stop++;
            if (2 * (stop - start) > count) longest_start = start, longest = stop - start;
            else if (stop - start > 1) sort_from(bounds, step, data, items + start, spare, stop - start, depth + 8);
        }
        items += longest_start, count = longest;
    }
}

/* `order` gets the strings' places, least first. `items` has room for twice `count`. */
i64 sort_keys(const i64 *bounds, i64 step, const u8 *data, i64 count, Item *items, i64 *order) {
    for (i64 i = 0; i < count; i++) items[i].place = i;
    sort_from(bounds, step, data, items, items + count, count, 0);
    for (i64 i = 0; i < count; i++) order[i] = items[i].place;
    return 0;
}

/* For each string, how many of the sorted `limits` are less than it. One that it starts with is not.
   A limit has 8 bytes or more. `words` has room for one of each. */
i64 count_lesser_keys(const i64 *bounds, i64 step, const u8 *data, i64 count, const i64 *limits, const u8 *limit_data,
                      i64 limit_count, u64 *words, i64 *found) {
    for (i64 i = 0; i < limit_count; i++) words[i] = word_at(limit_data + limits[i], limits[i + 1] - limits[i], 0);
    for (i64 i = 0; i < count; i++, bounds += step) {
        const i64 size = bounds[1] - bounds[0];
        const u64 word = word_at(data + bounds[0], size, 0);
        i64 low = 0;
        for (i64 left = limit_count; left > 0; left /= 2) {
            const i64 middle = low + left / 2, own = limits[middle + 1] - limits[middle];
            int is_less = words[middle] < word;
            if (UNLIKELY(words[middle] == word))
                is_less = memcmp(limit_data + limits[middle], data + bounds[0], own < size ? own : size) < 0;
            low += (left - left / 2) & -(i64)is_less;
        }
        found[i] = low;
    }
    return 0;
}

/* Marks each string that differs from the one before it, and the first. */
i64 mark_changes(const i64 *bounds, i64 step, const u8 *data, i64 count, u8 *is_new) {
    for (i64 i = 0; i < count; i++, bounds += step) {
        const i64 size = bounds[1] - bounds[0];
        is_new[i] = !i || size != bounds[1 - step] - bounds[-step] || memcmp(data + bounds[0], data + bounds[-step], size);
    }
    return 0;
}
