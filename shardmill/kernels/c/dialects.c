/* Delimited text with escapes, comments, padded cells or a delimiter that is not one byte. One function reads a row,
   for parsing and for finding cuts alike. It copies each cell's text, which csv_gather then sorts into columns. */
#include "csv.h"

typedef struct {
    const Dialect *dialect;
    const u8 *p, *end;
    u8 *text; /* as long as the input, or NULL where no cell is wanted */
    i64 used, lines; /* bytes of text, and line ends passed */
    u8 stops[256]; /* the bytes that may be more than text */
} Reader;

typedef struct {
    i64 cells, stray_cell, is_comment, is_filled, has_odd_escape;
    i64 open_quote; /* the line ends above a quote that swallows other lines, or -1 */
    i64 ends_in;    /* the state of the next line, if the input ended inside a cell; else -1 */
} Row;

static void start_reader(Reader *in, const u8 *data, i64 size, const Dialect *dialect, u8 *text) {
    *in = (Reader){dialect, data, data + size, text, 0, 0, {['\n'] = 1, ['\r'] = 1}};
    if (dialect->quote >= 0) in->stops[(u8)dialect->quote] = 1;
    if (dialect->delimiter_size) in->stops[dialect->delimiter_text[0]] = 1;
    if (dialect->is_spaces) in->stops[' '] = in->stops['\t'] = 1;
    if (dialect->escape) in->stops['\\'] = 1;
}

static inline int is_space(u8 c) { return c == ' ' || c == '\t'; }

static inline int is_lone_cr(const u8 *p, const u8 *end) { return *p == '\r' && (p + 1 == end || p[1] != '\n'); }

static inline int ends_row(const Reader *in, const u8 *p) {
    return is_line_end(*p) && !(in->dialect->lone_cr_is_text && is_lone_cr(p, in->end));
}

static inline int is_delimiter(const Reader *in, const u8 *p) {
    const Dialect *d = in->dialect;
    return d->is_spaces ? is_space(*p) : starts_with(p, in->end, d->delimiter_text, d->delimiter_size);
}

static inline int ends_cell(const Reader *in, const u8 *p) {
    return p == in->end || ends_row(in, p) || is_delimiter(in, p);
}

static inline void put(Reader *in, u8 c) {
    if (in->text) in->text[in->used++] = c;
}

static inline void copy_byte(Reader *in) {
    in->lines += *in->p == '\n' || is_lone_cr(in->p, in->end);
    put(in, *in->p++);
}

static inline void copy_plain_text(Reader *in) {
    const u8 *p = in->p, *end = in->end, *stops = in->stops;
    if (in->text) {
        u8 *out = in->text + in->used;
        while (p < end && !stops[*p]) *out++ = *p++;
        in->used = out - in->text;
    } else {
        while (p < end && !stops[*p]) p++;
    }
    in->p = p;
}

static inline void pass_spaces(Reader *in) {
    if (in->dialect->is_spaces) while (in->p < in->end && is_space(*in->p)) in->p++;
    else while (in->p < in->end && *in->p == ' ' && !is_delimiter(in, in->p)) in->p++;
}

static int control_character(u8 letter) {
    switch (letter) {
    case 'n': return '\n';
    case 'r': return '\r';
    case 't': return '\t';
    case 'b': return '\b';
    case 'f': return '\f';
    case 'v': return '\v';
    case '0': return 0;
    default: return -1;
    }
}

/* At a backslash. One that escapes nothing is text. Returns whether this is an escape that the file's syntax needs. */
static int copy_escape(Reader *in) {
    const Dialect *d = in->dialect;
    const u8 *next = ++in->p;
    if (next == in->end) return put(in, '\\'), 0;
    if (*next == '\\') return copy_byte(in), 0;
    if (*next == d->quote) return copy_byte(in), 1;
    if (d->escape == QUOTED_ESCAPES) return put(in, '\\'), 0;
    if (*next == '"') return copy_byte(in), 0;
    if (is_line_end(*next) || is_delimiter(in, next)) {
        if (d->is_crlf && past_line_end(next, in->end) == next + 2) copy_byte(in);
        return copy_byte(in), 1;
    }
    int control = control_character(*next);
    if (control < 0) return put(in, '\\'), 0;
    return in->p++, put(in, (u8)control), 0;
}

/* Past the closing quote. Returns 0 if there is none. */
static int copy_quoted(Reader *in) {
    while (copy_plain_text(in), in->p < in->end) {
        if (*in->p == '\\' && in->dialect->escape) copy_escape(in);
        else if (*in->p != in->dialect->quote) copy_byte(in);
        else if (++in->p < in->end && *in->p == in->dialect->quote) copy_byte(in);
        else return 1;
    }
    return 0;
}

static void copy_unquoted(Reader *in, Row *row) {
    const Dialect *d = in->dialect;
    while (copy_plain_text(in), !ends_cell(in, in->p)) {
        if (*in->p != '\\' || d->escape != ALL_ESCAPES) {
            copy_byte(in);
            continue;
        }
        /* Spark leaves a backslash outside quotes alone, and a file without quotes has no need to escape one. */
        int is_quote = in->p + 1 < in->end && in->p[1] == '"', is_needed = copy_escape(in);
        row->has_odd_escape |= d->quote >= 0 ? !is_needed : is_quote;
    }
}

/* The mark and then a space, or nothing: `#1` may well be a value. */
static int is_comment(const Reader *in) {
    const Dialect *d = in->dialect;
    if (!starts_with(in->p, in->end, d->comment, d->comment_size)) return 0;
    const u8 *next = in->p + d->comment_size;
    return next == in->end || *next == ' ' || is_line_end(*next);
}

static Cell finish_cell(const Reader *in, i64 start, Row *row) {
    i64 first = start, stop = in->used;
    while (first < stop && is_space(in->text[first])) first++;
    row->is_filled |= first < stop;
    if (!in->dialect->trim) return (Cell){(u32)start, (u32)(stop - start)};
    while (start < stop && in->text[start] == ' ') start++;
    while (start < stop && in->text[stop - 1] == ' ') stop--;
    return (Cell){(u32)start, (u32)(stop - start)};
}

/* Read on from `state` up to the row's line end, and keep the first `room` cells. */
static Row read_row(Reader *in, i64 state, Cell *cells, i64 room) {
    const Dialect *d = in->dialect;
    Row row = {.stray_cell = -1, .open_quote = -1, .ends_in = -1};
    if (state == BETWEEN_ROWS && is_comment(in)) {
        while (in->p < in->end && !is_line_end(*in->p)) in->p++;
        return row.is_comment = 1, row;
    }
    for (;; state = BETWEEN_ROWS) {
        i64 start = in->used, opened = in->lines;
        if (state == BETWEEN_ROWS) {
            if (d->skip_spaces || d->trim || d->is_spaces) pass_spaces(in);
            if (in->p < in->end && *in->p == d->quote) in->p++, state = IN_QUOTES;
            else if (d->escape == ALL_ESCAPES && starts_with(in->p, in->end, (const u8 *)"\\N", 2) &&
                     ends_cell(in, in->p + 2))
                in->p += 2, row.is_filled = 1;
        }
        if (state == IN_QUOTES) {
            if (!copy_quoted(in)) {
                row.ends_in = IN_QUOTES;
                if (row.open_quote < 0) row.open_quote = opened;
            }
            row.is_filled |= in->used > start;
            if (!d->is_spaces) pass_spaces(in);
            if (!ends_cell(in, in->p)) {
                if (row.stray_cell < 0) row.stray_cell = row.cells;
                if (row.open_quote < 0 && in->lines != opened) row.open_quote = opened;
            }
        }
        copy_unquoted(in, &row);
        Cell cell = finish_cell(in, start, &row);
        if (row.cells < room) cells[row.cells] = cell;
        row.cells++;
        if (d->is_spaces) pass_spaces(in);
        if (in->p == in->end && row.ends_in < 0 && d->escape == ALL_ESCAPES) row.ends_in = IN_CELL;
        if (in->p == in->end || ends_row(in, in->p)) return row;
        in->p += d->delimiter_size;
    }
}

/* As csv_split, but the cells are places in `text`. */
i64 dialect_split(const u8 *data, i64 size, i64 is_last, const Dialect *dialect, i64 room, Progress *progress,
                  Cell *cells, i64 *lines, BadRow *bad_rows, const u64 *names, Mark *marks, u8 *text) {
    const i64 columns = dialect->columns, first_line = progress->line;
    Reader in;
    start_reader(&in, data, size, dialect, text);
    while (in.p < in.end && progress->rows + progress->bad_rows < room) {
        Cell *own = cells + progress->rows * columns;
        const u8 *row_start = in.p;
        Row row = read_row(&in, BETWEEN_ROWS, own, columns);
        if (!is_last && (in.p == in.end || (*in.p == '\r' && in.p + 1 == in.end))) break;
        if (row.open_quote >= 0) return progress->open_quote_line = first_line + row.open_quote;

        const i64 last_line = first_line + in.lines;
        if (row.is_comment) {
            if (!progress->comments++) progress->comment_line = last_line;
        } else if (columns > 1 && !row.is_filled) {
            progress->blank_rows++;
        } else if (row.stray_cell >= 0 || row.cells > columns || (row.cells < columns && !dialect->pad)) {
            bad_rows[progress->bad_rows++] = (BadRow){progress->line, last_line, row.cells, row.stray_cell};
        } else {
            while (row.cells < columns) own[row.cells++] = (Cell){0, 0};
            int reason = is_like_header(text, own, columns, names)                             ? LIKE_HEADER
                         : last_line != progress->line && holds_rows(row_start, in.p, dialect) ? HOLDS_ROWS
                         : row.has_odd_escape                                                  ? ODD_ESCAPE
                                                                                               : -1;
            if (reason >= 0) marks[progress->marks++] = (Mark){(u32)progress->rows, (u32)reason};
            lines[progress->rows++] = progress->line;
        }
        if (in.p < in.end) in.p = past_line_end(in.p, in.end);
        progress->line = first_line + ++in.lines;
        progress->used = in.p - data;
    }
    return 0;
}

/* As csv_scan. A line may also start inside an unquoted cell, after an escaped line break. */
i64 dialect_scan(const u8 *data, i64 size, const Dialect *dialect, i64 state, Scan *scan) {
    Reader in;
    start_reader(&in, data, size, dialect, NULL);
    *scan = (Scan){state, 0, state == BETWEEN_ROWS ? 0 : -1, 0};
    while (in.p < in.end) {
        Row row = read_row(&in, scan->ends_in, NULL, 0);
        scan->ends_in = row.ends_in < 0 ? BETWEEN_ROWS : row.ends_in;
        if (in.p == in.end) break;
        in.p = past_line_end(in.p, in.end), in.lines++;
        if (scan->first_row < 0) scan->first_row = in.p - data, scan->lines_before_first_row = in.lines;
    }
    scan->lines = in.lines;
    return 0;
}

/* The first row, of any width: `cells` has room for `room`. `result` gets its bytes, its lines and its cells. */
i64 dialect_first_row(const u8 *data, i64 size, const Dialect *dialect, i64 room, Cell *cells, u8 *text, i64 *result) {
    Reader in;
    start_reader(&in, data, size, dialect, text);
    Row row = read_row(&in, BETWEEN_ROWS, cells, room);
    result[0] = (in.p < in.end ? past_line_end(in.p, in.end) : in.p) - data;
    result[1] = in.lines + (in.p < in.end || (size && !is_line_end(in.end[-1])));
    result[2] = row.cells < room ? row.cells : room;
    return 0;
}

/* Count the lines that a database seems to have escaped: those with the cell \N, if `with_null`, and those where
   every backslash starts an escape, if `with_others`. `first` gets the place of the first one's backslash. */
i64 count_escaped_lines(const u8 *data, i64 size, const Dialect *dialect, i64 with_null, i64 with_others, i64 *first) {
    Reader in;
    start_reader(&in, data, size, dialect, NULL);
    i64 count = 0;
    const u8 last_of_delimiter = dialect->delimiter_size ? dialect->delimiter_text[dialect->delimiter_size - 1] : ' ';
    for (const u8 *p = data, *found; p < in.end && (found = memchr(p, '\\', in.end - p));) {
        int has_null = 0, has_other = 0, has_text = 0;
        for (p = found; p < in.end && !is_line_end(*p); p++) {
            if (*p != '\\' || p + 1 == in.end) continue;
            int starts_cell = p == data || is_line_end(p[-1]) || p[-1] == last_of_delimiter;
            if (p[1] == 'N' && starts_cell && ends_cell(&in, p + 2)) has_null = 1;
            else if (p[1] == '\\' || p[1] == 'n' || p[1] == 'r' || p[1] == 't' || ends_cell(&in, p + 1)) has_other = 1;
            else has_text = 1;
            p += !is_line_end(p[1]);
        }
        if (((with_null && has_null) || (with_others && has_other && !has_text)) && !count++) *first = found - data;
    }
    return count;
}
