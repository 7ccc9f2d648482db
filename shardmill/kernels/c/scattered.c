/* Random access: a shuffle that needs no table, and many small reads of one file. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "common.h"

/* What stands at each place of a permutation of `total` numbers. A Feistel network permutes the next power of four,
 * and is applied again until the result is in range. Saved iterators depend on the order. */
i64 permute_places(const i64 *places, i64 count, u64 total, u64 key, i64 *out) {
    int half = 4;
    while (half < 32 && total > 1ULL << 2 * half) half++;
    const u64 mask = (1ULL << half) - 1;
    for (i64 i = 0; i < count; i++) {
        u64 number = places[i];
        do {
            for (u64 round = 1; round <= 8; round++)
                number = (number & mask) << half | ((number >> half ^ mix64(mix64(key + round) + (number & mask))) & mask);
        } while (number >= total);
        out[i] = number;
    }
    return 0;
}

/* The ranges end to end. Returns the bytes read, which are fewer if the file ends first, or minus an errno. */
i64 read_ranges(const char *path, const i64 *starts, const i64 *stops, i64 count, u8 *out) {
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return -errno;
    i64 done = 0, got = 1;
    for (i64 i = 0; i < count && got > 0; i++)
        for (i64 at = starts[i]; at < stops[i] && got > 0; at += got, done += got) {
            do got = pread(file, out + done, stops[i] - at, at);
            while (got < 0 && errno == EINTR);
        }
    if (got < 0) done = -errno;
    close(file);
    return done;
}
