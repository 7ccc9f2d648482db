/* What the two parsers of delimited text share: csv.c for one-byte delimiters, and dialects.c for all the rest. */
#pragma once
#include "common.h"

enum { NO_ESCAPES, ALL_ESCAPES, QUOTED_ESCAPES };
enum { BETWEEN_ROWS, IN_QUOTES, IN_CELL }; /* where a line can start */
enum { LIKE_HEADER, HOLDS_ROWS, ODD_ESCAPE }; /* why a row deserves a second look */

typedef struct {
    i64 delimiter, quote; /* one byte each, or -1 */
    i64 skip_spaces, columns, pad;
    i64 trim, escape, is_spaces, lone_cr_is_text, is_crlf, delimiter_size, comment_size;
    u8 delimiter_text[16], comment[16];
} Dialect;
typedef struct { i64 used, line, rows, bad_rows, blank_rows, open_quote_line, marks, comments, comment_line; } Progress;
typedef struct { u32 start, size; } Cell; /* `size` counts a doubled quote once */
typedef struct { i64 line, last_line, cells, stray_cell; } BadRow;
typedef struct { u32 row, reason; } Mark;
typedef struct { i64 ends_in, lines, first_row, lines_before_first_row; } Scan;

static inline const u8 *past_line_end(const u8 *p, const u8 *end) {
    return p + 1 + (*p == '\r' && p + 1 < end && p[1] == '\n');
}

static inline int starts_with(const u8 *p, const u8 *end, const u8 *mark, i64 size) {
    return size && end - p >= size && *p == *mark && (size == 1 || !memcmp(p, mark, size));
}

static inline int is_blank_row(const u8 *p, const u8 *end, i64 delimiter, i64 quote) {
    while (p < end && (*p == ' ' || *p == '\t' || *p == delimiter || *p == quote)) p++;
    return p == end;
}

/* Whether each cell has the first byte and the size of a column's name. `names` has a bit for each such pair. */
static inline int is_like_header(const u8 *text, const Cell *row, i64 columns, const u64 *names) {
    while (columns--) {
        Cell cell = row[columns];
        if (LIKELY(!(names[cell.size ? text[cell.start] : 0] >> (cell.size & 63) & 1))) return 0;
    }
    return 1;
}

int holds_rows(const u8 *p, const u8 *end, const Dialect *dialect);

/* Short cuts for csv.c, from csv_avx2.c. Each goes as far from `p` as it easily can, which without AVX2 is nowhere. */
const u8 *skip_unquoted(const u8 *p, const u8 *end, u8 quote, i64 *lines);
const u8 *split_simple_rows(const u8 *data, const u8 *p, const u8 *end, const Dialect *dialect, i64 room,
                            Progress *progress, Cell *cells, i64 *lines, const u64 *names);
