#include "huffman.h"

enum { LONGEST_CODE = 14, SYMBOL_BITS = 9 }; /* four codes fit one write */

static int ascending(const void *a, const void *b) { return (*(const u64 *)a > *(const u64 *)b) * 2 - 1; }

/* Huffman's sizes once `least` is added to each count. Returns the longest. */
static u32 find_sizes(const u32 *counts, int count, u64 least, Code *codes) {
    u64 leaves[SYMBOLS], weights[2 * SYMBOLS];
    u32 parents[2 * SYMBOLS], depths[2 * SYMBOLS];
    for (int i = 0; i < count; i++) leaves[i] = (counts[i] + least) << SYMBOL_BITS | i;
    qsort(leaves, count, sizeof *leaves, ascending);
    for (int i = 0; i < count; i++) weights[i] = leaves[i] >> SYMBOL_BITS;
    /* Nodes are made in order of weight, so the lightest is the next leaf or the next node. */
    const int root = 2 * count - 2;
    for (int made = count, leaf = 0, node = count; made <= root; made++) {
        weights[made] = 0;
        for (int side = 0; side < 2; side++) {
            int child = leaf < count && (node == made || weights[leaf] <= weights[node]) ? leaf++ : node++;
            weights[made] += weights[child], parents[child] = made;
        }
    }
    depths[root] = 0;
    for (int i = root - 1; i >= 0; i--) depths[i] = depths[parents[i]] + 1;
    for (int i = 0; i < count; i++) codes[leaves[i] & ((1 << SYMBOL_BITS) - 1)].size = depths[i];
    return depths[0];
}

static u32 reversed(u32 bits, u32 size) {
    u32 result = 0;
    for (; size--; bits >>= 1) result = result << 1 | (bits & 1);
    return result;
}

static void make_codes(const u32 *counts, int count, Code *codes) {
    u64 total = 0;
    for (int i = 0; i < count; i++) total += counts[i];
    for (u64 least = 1 + (total >> LONGEST_CODE); find_sizes(counts, count, least, codes) > LONGEST_CODE;) least *= 2;
    for (u32 size = 1, next = 0; size <= LONGEST_CODE; size++, next <<= 1)
        for (int i = 0; i < count; i++)
            if (codes[i].size == size) codes[i].bits = reversed(next++, size);
}

static void put(Bits *bits, u32 value, u32 size) { hold(bits, (Code){value, size}), write_held(bits); }

Bits start_block(Bits bits, const Counts *counts, Codes *codes) {
    make_codes(counts->symbols, SYMBOLS, codes->symbols);
    make_codes(counts->distances, DISTANCE_SYMBOLS, codes->distances);
    for (u32 length = 3; length <= LONGEST_MATCH; length++) {
        Run run = length_run(length);
        Code code = codes->symbols[run.symbol];
        codes->lengths[length] = (Code){code.bits | run.extra.bits << code.size, code.size + run.extra.size};
    }
    put(&bits, 2 << 1, 3); /* not the last block, and with codes of its own */
    put(&bits, SYMBOLS - 257, 5), put(&bits, DISTANCE_SYMBOLS - 1, 5), put(&bits, 19 - 4, 4);
    /* Each size takes four bits: the three ways to repeat one, which are listed first, go unused. */
    for (int i = 0; i < 19; i++) put(&bits, i < 3 ? 0 : 4, 3);
    for (int i = 0; i < SYMBOLS; i++) put(&bits, reversed(codes->symbols[i].size, 4), 4);
    for (int i = 0; i < DISTANCE_SYMBOLS; i++) put(&bits, reversed(codes->distances[i].size, 4), 4);
    return bits;
}
