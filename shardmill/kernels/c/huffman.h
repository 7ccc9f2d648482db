/* Writes deflate's blocks with Huffman codes (RFC 1951, 3.2.5 and 3.2.7). What to match is deflate.c's choice. */
#pragma once
#include "common.h"

enum { END_OF_BLOCK = 256, SYMBOLS = 286, DISTANCE_SYMBOLS = 30, LONGEST_MATCH = 258, WINDOW = 32768 };

typedef struct { u8 *out; u64 held, count; } Bits; /* under eight bits are held between calls */
typedef struct { u32 bits, size; } Code;
typedef struct { u32 symbols[SYMBOLS], distances[DISTANCE_SYMBOLS]; } Counts;
typedef struct { Code symbols[SYMBOLS], distances[DISTANCE_SYMBOLS], lengths[LONGEST_MATCH + 1]; } Codes;

static inline void hold(Bits *bits, Code code) { bits->held |= (u64)code.bits << bits->count, bits->count += code.size; }

/* Up to 56 bits may be held since the last call. It writes eight bytes. */
static inline void write_held(Bits *bits) {
    store64(bits->out, bits->held);
    bits->out += bits->count >> 3, bits->held >>= bits->count & 56, bits->count &= 7;
}

/* Lengths and distances come in runs, each a symbol, that double in size every `1 << step` symbols. */
typedef struct { u32 symbol; Code extra; } Run;

static inline Run run_of(u32 value, u32 step) {
    u32 extra = 31 - __builtin_clz(value | 1 << step) - step;
    return (Run){(extra << step) + (value >> extra), {value & ((1u << extra) - 1), extra}};
}

static inline Run distance_run(u32 distance) { return run_of(distance - 1, 1); }

static inline Run length_run(u32 length) {
    Run run = length == LONGEST_MATCH ? (Run){28, {0, 0}} : run_of(length - 3, 2);
    return run.symbol += END_OF_BLOCK + 1, run;
}

/* Makes codes of at most 14 bits for every symbol, counted or not, and writes the block's header. */
Bits start_block(Bits bits, const Counts *counts, Codes *codes);
