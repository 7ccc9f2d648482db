/* Packing: which pieces share an example, and where each token stands in its segment. */
#include "common.h"

/* The last piece not yet taken among the first `count`, from 1; or 0. `links` skip those that are taken. */
static i64 last_free(i64 *links, i64 count) {
    while (links[count] != count) count = links[count] = links[links[count]];
    return count;
}

/* Fills one bin after another, each time with the largest piece that still fits.
   `sizes` ascend, from 1 to `length`. `fitting[n]` is how many are at most n. `links` counts from 0 to `count`. */
i64 fill_bins(const i64 *sizes, i64 count, i64 length, const i64 *fitting, i64 *links, i64 *bins) {
    i64 bin = 0;
    for (; last_free(links, count); bin++)
        for (i64 room = length, piece; (piece = last_free(links, fitting[room])); room -= sizes[piece - 1]) {
            bins[piece - 1] = bin;
            links[piece] = piece - 1;
        }
    return bin;
}

i64 number_segments(const i64 *places, const i64 *sizes, const i64 *numbers, i64 count, i64 *segment_ids, i64 *positions) {
    for (i64 i = 0; i < count; i++) {
        const i64 place = places[i], size = sizes[i], number = numbers[i];
        for (i64 k = 0; k < size; k++) segment_ids[place + k] = number;
        for (i64 k = 0; k < size; k++) positions[place + k] = k;
    }
    return 0;
}
