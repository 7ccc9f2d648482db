/* Splits UTF-8 text where Python's str.split does. */
#include "vectors.h"

enum { LETTER, SPACE, MAYBE_SPACE };

static const u8 CLASSES[256] = {
    ['\t' ... '\r'] = SPACE, [0x1c ... ' '] = SPACE, [0xc2] = MAYBE_SPACE, [0xe1 ... 0xe3] = MAYBE_SPACE};

/* The width of the non-ASCII space at `p`, or 0. */
static int wide_space(const u8 *p, i64 left) {
    if (*p == 0xc2) return left >= 2 && (p[1] == 0x85 || p[1] == 0xa0) ? 2 : 0;
    if (left < 3) return 0;
    u32 code = (p[0] & 15) << 12 | (p[1] & 63) << 6 | (p[2] & 63);
    return code == 0x1680 || (code >= 0x2000 && code <= 0x200a) || code == 0x2028 || code == 0x2029 ||
           code == 0x202f || code == 0x205f || code == 0x3000 ? 3 : 0;
}

#ifdef AVX2
/* Goes through a text 64 bytes at a time, until it ends or may have a space outside ASCII. Returns how far it got. */
AVX2 static i64 split_ascii(const u8 *data, i64 at, i64 end, i64 readable, i64 *before, i64 **edge) {
    i64 *out = *edge;
    u64 is_after_space = *before;
    for (i64 size; at < end && readable - at >= 64; at += size) {
        const Bytes64 bytes = load512(data + at);
        const u64 own = _bzhi_u64(~0ULL, size = end - at < 64 ? end - at : 64);
        if ((places_of(bytes, 0xc2) | places_within(bytes, 0xe1, 0xe3)) & own) break;
        const u64 spaces = places_within(bytes, '\t', '\r') | places_within(bytes, 0x1c, ' ');
        u64 edges = (spaces ^ (spaces << 1 | is_after_space)) & own;
        i64 *next = out;
        out += __builtin_popcountll(edges), is_after_space = spaces >> (size - 1) & 1;
        do
            for (int i = 0; i < 8; i++) *next++ = at + _tzcnt_u64(edges), edges = _blsr_u64(edges);
        while (edges);
    }
    *edge = out, *before = is_after_space;
    return at;
}
#endif

/* Writes a start and an end to `bounds` for each word, and each text's first word to `firsts`.
   `bounds` has room for one entry per byte and per text, and one more. */
i64 split_words(const i64 *offsets, const u8 *data, i64 count, i64 *bounds, i64 *firsts) {
    i64 *edge = bounds;
    firsts[0] = 0;
    for (i64 text = 0; text < count; text++) {
        i64 before = SPACE, at = offsets[text], end = offsets[text + 1];
#ifdef AVX2
        if (uses_avx2) {
            i64 state = before, *reached = edge; /* copies, so that the loop below keeps its own in registers */
            at = split_ascii(data, at, end, offsets[count], &state, &reached), before = state, edge = reached;
        }
#endif
        for (; at < end; at++) {
            i64 class = CLASSES[data[at]];
            *edge = at; /* kept only at an edge: no branch for the processor to guess */
            if (UNLIKELY(class == MAYBE_SPACE)) {
                int width = wide_space(data + at, end - at);
                class = width ? SPACE : LETTER;
                at += width ? width - 1 : 0;
            }
            edge += class ^ before;
            before = class;
        }
        if (before == LETTER) *edge++ = end;
        firsts[text + 1] = (edge - bounds) / 2;
    }
    return (edge - bounds) / 2;
}
