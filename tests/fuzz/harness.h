/* What the harnesses share. Each one follows a wrapper in shardmill/kernels line by line, so a change to the size of
   an array there belongs here too. An input is its data, followed by SETTING_BYTES that choose the arguments. */
#pragma once
#include <stdio.h>

#include "common.h"

#define SETTING_BYTES 16 /* as in seeds.py */
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define COUNT(array) ((i64)(sizeof(array) / sizeof *(array)))

/* For what Python takes on trust in a kernel's result. */
#define REQUIRE(claim) \
    ((claim) ? (void)0 : (fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #claim), abort()))

/* As np.empty and np.zeros. Each array is a block of its own, with not a byte to spare, and lasts for one input. */
#define EMPTY(type, count) ((type *)allocate((count) * (i64)sizeof(type)))
#define ZEROS(type, count) ((type *)memset(EMPTY(type, count), 0, (count) * sizeof(type)))

static void **blocks;
static i64 block_count, block_room;
static const u8 *settings, *settings_end;

static inline void *allocate(i64 size) {
    REQUIRE(size >= 0);
    if (block_count == block_room) blocks = realloc(blocks, (block_room += 1024) * sizeof *blocks);
    u8 *block = blocks[block_count++] = malloc(size ? size : 1);
    return block + !size; /* even malloc(0) would give one byte */
}

static inline u8 *copy_of(const void *data, i64 size) { return memcpy(allocate(size), data, size); }

/* The next setting, from 0 to `choices` - 1. The seeds' zeros choose the ordinary case. */
static inline i64 choose(i64 choices) {
    REQUIRE(settings < settings_end);
    return *settings++ % choices;
}

/* A limit: the product's own, or one that a small input can reach. */
static inline i64 choose_limit(i64 ordinary) {
    i64 small = choose(32);
    return small ? small : ordinary;
}

static inline void require_offsets(const i64 *offsets, i64 count, i64 size) {
    REQUIRE(offsets[0] >= 0 && offsets[count] <= size);
    for (i64 i = 0; i < count; i++) REQUIRE(offsets[i] <= offsets[i + 1]);
}

typedef struct { i64 count, longest, *offsets; u8 *data; } Strings;

/* The parts of `data` between its `divider`s, end to end. */
static inline Strings strings_of(const u8 *data, i64 size, u8 divider) {
    Strings parts = {.count = 1};
    const u8 *end = data + size;
    for (const u8 *p = data; (p = memchr(p, divider, end - p)); p++) parts.count++;
    parts.offsets = ZEROS(i64, parts.count + 1), parts.data = EMPTY(u8, size + 1 - parts.count);
    for (i64 i = 0; i < parts.count; i++) {
        const u8 *start = data + parts.offsets[i] + i, *stop = memchr(start, divider, end - start);
        i64 length = (stop ? stop : end) - start;
        memcpy(parts.data + parts.offsets[i], start, length);
        parts.offsets[i + 1] = parts.offsets[i] + length;
        if (length > parts.longest) parts.longest = length;
    }
    return parts;
}

static void fuzz(u8 *data, i64 size);
i64 allow_avx2(i64);

int LLVMFuzzerTestOneInput(const u8 *input, size_t size) {
    if (size < SETTING_BYTES) return 0;
    settings_end = input + size, settings = settings_end - SETTING_BYTES;
    allow_avx2(!(*--settings_end & 1));
    fuzz(copy_of(input, settings - input), settings - input);
    while (block_count) free(blocks[--block_count]);
    return 0;
}
