/* The common cases of delimited text, 64 bytes at a time. Whatever needs a second look is left to csv.c. */
#include "csv.h"
#include "vectors.h"

#ifdef AVX2
AVX2 static const u8 *skip_blocks(const u8 *p, const u8 *end, u8 quote, i64 *lines) {
    i64 count = 0;
    for (; end - p > 64; p += 64) {
        const Bytes64 bytes = load512(p);
        const u64 quotes = places_of(bytes, quote), feeds = places_of(bytes, '\n');
        /* A CR before an LF is not counted, even where the LF is left to the caller. */
        const u64 ends = feeds | (places_of(bytes, '\r') & ~(feeds >> 1 | (u64)(p[64] == '\n') << 63));
        if (quotes) {
            count += __builtin_popcountll(ends & (quotes - 1) & ~quotes), p += __builtin_ctzll(quotes);
            break;
        }
        count += __builtin_popcountll(ends);
    }
    *lines += count;
    return p;
}

enum { MOST_COLUMNS = 4096 };

/* Rows that have no quote, the right number of cells, and a line end well before `end`. */
AVX2 static const u8 *split_rows(const u8 *data, const u8 *p, const u8 *end, const Dialect *dialect, i64 room,
                                 Progress *progress, Cell *cells, i64 *lines, const u64 *names) {
    const i64 columns = dialect->columns, most_rows = room - progress->bad_rows;
    const u8 delimiter = (u8)dialect->delimiter, quote = dialect->quote < 0 ? '\n' : (u8)dialect->quote;
    u32 edges[MOST_COLUMNS + 64 + 8]; /* the byte before the row, then the byte after each cell */
    i64 rows = progress->rows, line = progress->line;
    for (; rows < most_rows; rows++) {
        const u8 *block = p;
        u64 stops = 0;
        i64 count = 1;
        edges[0] = (u32)(p - data) - 1;
        for (; !stops && count <= columns && end - block > 64; block += 64) {
            const Bytes64 bytes = load512(block);
            stops = places_of(bytes, '\n') | places_of(bytes, '\r') | places_of(bytes, quote);
            u64 marks = places_of(bytes, delimiter) & (stops - 1) & ~stops;
            u32 *out = edges + count;
            count += __builtin_popcountll(marks);
            do /* in fours, whether or not there are as many: the branch is then easier to guess */
                for (int i = 0; i < 4; i++) *out++ = (u32)(block - data + _tzcnt_u64(marks)), marks = _blsr_u64(marks);
            while (marks);
        }
        if (!stops || count != columns) break;
        const u8 *stop = block - 64 + __builtin_ctzll(stops);
        if (!is_line_end(*stop) || is_blank_row(p, stop, delimiter, dialect->quote)) break;
        edges[columns] = (u32)(stop - data);
        Cell *row = cells + rows * columns;
        for (i64 c = 0; c < columns; c++) row[c] = (Cell){edges[c] + 1, edges[c + 1] - edges[c] - 1};
        if (is_like_header(data, row, columns, names)) break;
        lines[rows] = line++, p = past_line_end(stop, end);
    }
    progress->rows = rows, progress->line = line, progress->used = p - data;
    return p;
}
#endif

const u8 *skip_unquoted(const u8 *p, const u8 *end, u8 quote, i64 *lines) {
#ifdef AVX2
    if (uses_avx2 && !is_line_end(quote)) return skip_blocks(p, end, quote, lines);
#endif
    return p;
}

const u8 *split_simple_rows(const u8 *data, const u8 *p, const u8 *end, const Dialect *dialect, i64 room,
                            Progress *progress, Cell *cells, i64 *lines, const u64 *names) {
#ifdef AVX2
    if (uses_avx2 && dialect->delimiter >= 0 && dialect->columns <= MOST_COLUMNS)
        return split_rows(data, p, end, dialect, room, progress, cells, lines, names);
#endif
    return p;
}
