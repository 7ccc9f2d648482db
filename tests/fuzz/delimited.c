/* Follows kernels/csv.py. */
#include "csv.h"
#include "harness.h"

i64 csv_split(u8 *, i64, i64, Dialect *, i64, Progress *, void *, i64 *, void *, u64 *, void *);
i64 dialect_split(u8 *, i64, i64, Dialect *, i64, Progress *, void *, i64 *, void *, u64 *, void *, u8 *);
i64 csv_gather(u8 *, i64, void *, i64, Dialect *, i64 *, i64 *, u8 *);
i64 csv_scan(u8 *, i64, Dialect *, i64, void *);
i64 dialect_scan(u8 *, i64, Dialect *, i64, void *);
i64 dialect_first_row(u8 *, i64, Dialect *, i64, void *, u8 *, i64 *);
i64 count_escaped_lines(u8 *, i64, Dialect *, i64, i64, i64 *);

/* One of the `usual` marks, or else the first bytes of the data, whatever they are. */
static i64 choose_mark(const char *const *usual, i64 count, const u8 *data, i64 size, u8 *mark) {
    i64 choice = choose(count + 16);
    i64 length = choice < count ? (i64)strlen(usual[choice]) : MIN(choice - count + 1, size);
    memcpy(mark, choice < count ? (const u8 *)usual[choice] : data, length);
    return length;
}

static Dialect *choose_dialect(const u8 *data, i64 size) {
    static const char *const delimiters[] = {",", "\t", ";", "|", " ", "\x01", "", "::", ", ", "||", "\xc2\xa6"};
    static const char *const comments[] = {"", "#", "//"};
    static const i64 quotes[] = {'"', -1, '\'', '\\', ' ', ',', 0};
    Dialect *d = ZEROS(Dialect, 1);
    i64 flags = choose(256);
    d->skip_spaces = flags & 1, d->pad = flags >> 1 & 1, d->trim = flags >> 2 & 1, d->is_spaces = flags >> 3 & 1;
    d->escape = choose(3), d->columns = 1 + (choose(8) + 2) % 8, d->quote = quotes[choose(COUNT(quotes))];
    d->lone_cr_is_text = d->escape == ALL_ESCAPES && !(flags & 16), d->is_crlf = d->lone_cr_is_text && flags & 32;
    d->delimiter_size = choose_mark(delimiters, COUNT(delimiters), data, size, d->delimiter_text);
    if (d->is_spaces) d->delimiter_size = 0, memset(d->delimiter_text, 0, sizeof d->delimiter_text);
    d->delimiter = d->delimiter_size == 1 ? d->delimiter_text[0] : -1;
    d->comment_size = choose_mark(comments, COUNT(comments), data, size, d->comment);
    return d;
}

static int is_plain(const Dialect *d) {
    return d->delimiter_size < 2 && !(d->is_spaces || d->trim || d->escape || d->comment_size);
}

static void parse(u8 *data, i64 size, Dialect *dialect) {
    const i64 max_rows = choose_limit(1 << 16), room = MIN(max_rows, size), is_last = !choose(2);
    const i64 columns = dialect->columns;
    u64 *names = memset(EMPTY(u64, 256), (int)choose(256), 256 * 8), *cells = EMPTY(u64, room * columns);
    Progress *progress = (Progress *)ZEROS(i64, 9);
    u32 *marks = EMPTY(u32, room * 2);
    i64 *lines = EMPTY(i64, room), *bad_rows = EMPTY(i64, room * 4);
    progress->line = 1;
    if (is_plain(dialect)) {
        csv_split(data, size, is_last, dialect, room, progress, cells, lines, bad_rows, names, marks);
    } else {
        u8 *text = EMPTY(u8, size);
        dialect_split(data, size, is_last, dialect, room, progress, cells, lines, bad_rows, names, marks, text);
        data = text;
    }
    const i64 rows = progress->rows, text_size = progress->used + 16 * columns;
    REQUIRE(progress->used <= size && rows + progress->bad_rows <= room);
    REQUIRE(progress->used || progress->open_quote_line || !is_last || !size); /* or the reader would never end */
    for (i64 i = 0; i < progress->marks; i++) REQUIRE(marks[2 * i] < rows);

    i64 *offsets = EMPTY(i64, columns * (rows + 1)), *starts = ZEROS(i64, columns + 1);
    csv_gather(data, size, cells, rows, dialect, starts, offsets, EMPTY(u8, text_size));
    require_offsets(starts, columns, text_size);
    for (i64 c = 0; c < columns; c++) require_offsets(offsets + c * (rows + 1), rows, starts[c + 1] - starts[c]);
}

static void scan(u8 *data, i64 size, Dialect *dialect) {
    const int can_be[] = {[BETWEEN_ROWS] = 1, [IN_QUOTES] = dialect->quote >= 0, dialect->escape == ALL_ESCAPES};
    const i64 chosen = choose(3);
    Scan *result = (Scan *)EMPTY(i64, 4);
    (is_plain(dialect) ? csv_scan : dialect_scan)(data, size, dialect, can_be[chosen] ? chosen : BETWEEN_ROWS, result);
    REQUIRE(can_be[result->ends_in] && result->first_row <= size && result->lines_before_first_row <= result->lines);
}

static void each_row(u8 *data, i64 size, Dialect *dialect) {
    const i64 most_cells = choose_limit(100001), room = MIN(most_cells, size + 1);
    u8 *text = EMPTY(u8, size);
    u32 *cells = EMPTY(u32, room * 2);
    for (i64 at = 0, *result = EMPTY(i64, 3); at < size; at += result[0]) {
        dialect_first_row(data + at, size - at, dialect, room, cells, text, result);
        REQUIRE(result[0] > 0 && result[0] <= size - at && result[2] <= room);
        for (i64 i = 0; i < result[2]; i++) REQUIRE(cells[2 * i] + cells[2 * i + 1] <= result[0]);
    }
}

static void fuzz(u8 *data, i64 size) {
    Dialect *dialect = choose_dialect(data, size);
    parse(data, size, dialect);
    scan(data, size, dialect);
    each_row(data, size, dialect);
    i64 *first = ZEROS(i64, 1), without = choose(4);
    if (count_escaped_lines(data, size, dialect, !(without & 1), !(without & 2), first)) REQUIRE(data[*first] == '\\');
}
