/* JSON objects to cells of text, each tagged with its dotted column name. Numbers keep their spelling, so they go
   through the same parser and the same inference as a CSV cell. */
#include "json.h"
#include "table.h"
#include "vectors.h"

/* The same names as in jsonl.py. */
enum { IS_NUMERAL = 1, IS_LONE = 2, IS_STRING = 4, IN_LIST = 8, NO_VALUE = 16, FLAG_BITS = 5 };
enum { FINE, NOT_JSON, NOT_AN_OBJECT, LONG_NAME, REPEATED_KEY, BAD_ESCAPE };
enum { TOO_DEEP = BAD_ESCAPE + 1, TOO_WIDE, NO_MEMORY, BROKEN, UNFINISHED }; /* these end the run */
enum { IN_LINES, OUTSIDE, BEFORE_ROW, AFTER_ROW }; /* the last two are inside an array */

typedef struct { u32 tag, text_end; } Cell; /* the tag is the name's number, then the flags */
typedef struct { i32 row, name, items, depth, start, stop; } List; /* with no span unless its cells can't tell all */
typedef struct { i64 used, line, place, rows, bad_rows, blank_rows, cells, lists, names; } Progress;
typedef struct { i64 line, order, fault; } BadRow;
typedef struct { i64 rows, cells, columns; } Limits;
typedef struct { i64 scope, is_column; } Name; /* `scope`: the last row, or item of a list, that gave it */

/* A key as it was written, up to its colon. The next row most likely has the same one at the same turn. */
enum { KEYS_HELD = 128, KEY_BYTES = 32 };
typedef struct { const u8 *text; i64 size, outer, depth, name; } HeldKey;

typedef struct {
    Cursor at;
    const u8 *data, *data_end;
    Table *table;
    Name *names;
    i64 max_columns, columns, scopes;
    int deepest; /* list in a list, so far */
    Progress *progress;
    Cell *cells;
    List *lists;
    u8 *text, *out;
    u8 name[MAX_NAME + 8];
    HeldKey keys[KEYS_HELD];
    u64 turn; /* of the next key in its row */
} Parser;

static int skip_digits(Cursor *s) {
    const u8 *start = s->p;
    while (s->p < s->end && is_digit(*s->p)) s->p++;
    return s->p > start;
}

static int skip_literal(Cursor *s) {
    int is_negative = skip_word(s, "-");
    if (!skip_digits(s))
        return skip_word(s, "Infinity") ||
               (!is_negative && (skip_word(s, "true") || skip_word(s, "false") || skip_word(s, "NaN")));
    if (skip_word(s, ".") && !skip_digits(s)) return 0;
    if (!skip_word(s, "e") && !skip_word(s, "E")) return 1;
    if (!skip_word(s, "-")) skip_word(s, "+");
    return skip_digits(s);
}

#define SKIPPING -1 /* as a name's number: check the syntax, and add no cell */

typedef struct {
    i64 name, name_size, scope;
    int depth, in_list;
    int level; /* 1 for an item of a key's list, 2 for an item of that item, and 0 for a key's own value */
} Place;

static inline int add_cell(Parser *s, i64 name, int flags, u8 *text_end) {
    if (name == SKIPPING) return FINE;
    if (UNLIKELY(!s->names[name].is_column)) {
        if (++s->columns > s->max_columns) return TOO_WIDE;
        s->names[name].is_column = 1;
    }
    s->cells[s->progress->cells++] = (Cell){(u32)name << FLAG_BITS | flags, (u32)(text_end - s->text)};
    s->out = text_end;
    return FINE;
}

static int read_value(Parser *s, const Place *place);

/* Sets the name of `place`, and the text of that name, which the names inside its value start with. */
static int read_key(Parser *s, const Place *outer, Place *place) {
    u8 *key = s->out, *key_end;
    if (!accept(&s->at, '"') || !(key_end = read_string(&s->at, key, '"', 0)) || !accept(&s->at, ':')) return NOT_JSON;
    if (outer->name == SKIPPING) return FINE;
    i64 size = outer->name_size;
    if (outer->depth) s->name[size++] = '.';
    if (size + (key_end - key) > MAX_NAME) return LONG_NAME;
    memcpy(s->name + size, key, key_end - key);
    place->name_size = size + (key_end - key);
    if ((place->name = table_number(s->table, s->name, place->name_size)) < 0) return NO_MEMORY;
    if (place->name >= 4 * s->max_columns) return TOO_WIDE; /* objects have names too */
    if (place->name >= s->progress->names) s->progress->names = place->name + 1;
    return FINE;
}

/* Moves past a key that repeats the one held, unless its value may have names inside. */
static inline int skip_held_key(Parser *s, const HeldKey *held, const Place *outer) {
    const u8 *p = s->at.p;
    if (held->outer != outer->name || held->depth != outer->depth || !held->size || s->at.end - p <= held->size ||
        s->data_end - p < KEY_BYTES || same_bytes(p, held->text) < held->size)
        return 0;
    s->at.p += held->size;
    return (next_byte(&s->at) | 0x20) != '{' || (s->at.p = p, 0);
}

static int read_members(Parser *s, const Place *outer) {
    if (accept(&s->at, '}')) return FINE;
    Place place = {SKIPPING, 0, outer->level ? ++s->scopes : outer->scope, outer->depth + 1, outer->in_list, 0};
    do {
        HeldKey *held = s->keys + s->turn++ % KEYS_HELD;
        const u8 *start = s->at.p;
        if (skip_held_key(s, held, outer)) {
            place.name = held->name;
        } else {
            TRY(read_key(s, outer, &place));
            *held = (HeldKey){start, s->at.p - start, outer->name, outer->depth, place.name};
        }
        if (place.name != SKIPPING) {
            if (s->names[place.name].scope == place.scope) return REPEATED_KEY;
            s->names[place.name].scope = place.scope;
        }
        TRY(read_value(s, &place));
    } while (accept(&s->at, ','));
    return accept(&s->at, '}') ? FINE : NOT_JSON;
}

/* The list's bracket is behind. */
static int read_items(Parser *s, const Place *outer) {
    const u8 *start = s->at.p - 1;
    Place place = {outer->level ? SKIPPING : outer->name, outer->name_size, 0, outer->depth + 1, 1, outer->level + 1};
    int first = next_byte(&s->at), is_plain = first != ']' && first != 'n', depth = 1;
    i32 items = 0;
    if (place.level > s->deepest) s->deepest = place.level;
    if (first == ']') TRY(add_cell(s, place.name, IN_LIST | NO_VALUE, s->out));
    else do {
        first = next_byte(&s->at);
        is_plain &= first != '{' && first != '[';
        if (place.name != SKIPPING) s->deepest = 1;
        TRY(read_value(s, &place));
        if (first == '[' && s->deepest > depth) depth = s->deepest;
        items++;
    } while (accept(&s->at, ','));
    if (!accept(&s->at, ']')) return NOT_JSON;
    if (place.name != SKIPPING) {
        i32 from = (i32)(start - s->data), to = is_plain || outer->in_list ? from : (i32)(s->at.p - s->data);
        s->lists[s->progress->lists++] = (List){(i32)s->progress->rows, (i32)place.name, items, depth, from, to};
    }
    return FINE;
}

static int read_value(Parser *s, const Place *place) {
    int first = next_byte(&s->at), flags = place->in_list ? IN_LIST : IS_LONE;
    const u8 *start = s->at.p;
    u8 *out = s->out;
    if (first == '{' || first == '[') {
        if (place->depth == MAX_DEPTH) return TOO_DEEP;
        s->at.p++;
        if (first == '{') return read_members(s, place);
        TRY(read_items(s, place));
        if (!place->level || place->name == SKIPPING) return FINE;
        /* A list in a list is kept as its text, for a feature with a type to take apart. */
        out = put_list_text(start, s->at.p, out), flags |= IS_STRING;
    } else if (first == '"') {
        s->at.p++;
        if (!(out = read_string(&s->at, out, '"', 0))) return string_end(start + 1, s->at.end) ? BAD_ESCAPE : NOT_JSON;
        if (out > s->out) flags |= IS_STRING;
    } else if (!skip_word(&s->at, "null")) {
        if (!skip_literal(&s->at)) return NOT_JSON;
        out = copy_short(out, start, s->at.p - start), flags |= IS_NUMERAL;
    }
    return add_cell(s, place->name, out == s->out && !place->in_list ? NO_VALUE : flags, out);
}

static i64 count_lines(const u8 *p, const u8 *end) {
    i64 lines = 0;
    for (const u8 *q = p; q < end; q++) lines += *q == '\n';
    if (memchr(p, '\r', end - p))
        for (; p < end; p++) lines += *p == '\r' && (p + 1 == end || p[1] != '\n');
    return lines;
}

/* Move past the blanks, brackets and commas before the next row. Where it is whole, `row` gets its bounds. */
static int find_row(const u8 *data, i64 size, i64 is_last, Progress *progress, Cursor *row) {
    Cursor at = {data + progress->used, data + size - (!is_last && size && data[size - 1] == '\r')};
    int fault = FINE;
    for (int byte; !row->p && !fault && (byte = next_byte(&at)) >= 0;) {
        i64 place = progress->place;
        if (byte == (place == OUTSIDE ? '[' : ']')) at.p++, progress->place = place == OUTSIDE ? BEFORE_ROW : OUTSIDE;
        else if (byte == ',' && place == AFTER_ROW) at.p++, progress->place = BEFORE_ROW;
        else if (place == AFTER_ROW || (place == OUTSIDE && byte != '{')) fault = BROKEN;
        else if (!(row->end = value_end(at.p, at.end))) break;
        else row->p = at.p;
    }
    progress->line += count_lines(data + progress->used, at.p), progress->used = at.p - data;
    if (!fault && !row->p && is_last && (at.p < at.end || progress->place != OUTSIDE)) return UNFINISHED;
    return fault;
}

/* Parse whole rows: lines, or the items of arrays, as `progress->place` says. Stops at `limits->rows`, or before rows
   x names passes `limits->cells`. `text` has room for twice `size` bytes, `cells` and `lists` for one per two bytes,
   and `names` for four times `limits->columns`. Returns the fault that ends the whole run, if any. */
i64 jsonl_split(const u8 *data, i64 size, i64 is_last, const Limits *limits, Table *table, Name *names,
                Progress *progress, Cell *cells, List *lists, u8 *text, i64 *row_ends, i64 *lines, BadRow *bad_rows) {
    Parser s = {.data = data, .data_end = data + size, .table = table, .names = names, .max_columns = limits->columns,
                .progress = progress, .cells = cells, .lists = lists, .text = text, .out = text};
    const u8 *end = data + size;
    const int in_lines = progress->place == IN_LINES;
    while (progress->rows + progress->bad_rows < limits->rows && progress->rows * progress->names < limits->cells) {
        const u8 *p = data + progress->used, *next;
        if (in_lines) {
            next = find_mark(p, end, '\n');
            if (p == end || (!is_last && (next == end || (*next == '\r' && next + 1 == end)))) break;
            s.at = (Cursor){p, next};
            if (next < end) next += 1 + (*next == '\r' && next + 1 < end && next[1] == '\n');
        } else {
            s.at.p = NULL;
            TRY(find_row(data, size, is_last, progress, &s.at));
            if (!s.at.p) break;
            p = s.at.p, next = s.at.end;
        }
        const Progress before = *progress;
        u8 *out = s.out;
        s.turn = 0;
        if (in_lines && next_byte(&s.at) < 0) {
            progress->blank_rows++;
        } else {
            int is_object = *s.at.p == '{', fault = NOT_AN_OBJECT;
            if (is_object || !in_lines) {
                fault = read_value(&s, &(Place){is_object ? 0 : SKIPPING, 0, ++s.scopes, 0, 0, 0});
                if (!fault) fault = next_byte(&s.at) >= 0 ? NOT_JSON : is_object ? FINE : NOT_AN_OBJECT;
            }
            /* A row far wider than those before it starts the next batch. */
            int is_put_off = before.rows && (fault == TOO_WIDE || before.rows * progress->names > 2 * limits->cells);
            if (fault || is_put_off) progress->cells = before.cells, progress->lists = before.lists, s.out = out;
            if (is_put_off) break;
            if (fault >= TOO_DEEP) return fault;
            /* Without line ends to go by, there is no telling where the rows after a broken one start. */
            if (fault == NOT_JSON && !in_lines) return progress->line += count_lines(p, s.at.p), BROKEN;
            if (fault) bad_rows[progress->bad_rows++] = (BadRow){progress->line, before.rows + before.bad_rows, fault};
            else row_ends[progress->rows] = progress->cells, lines[progress->rows++] = progress->line;
        }
        progress->line += in_lines ? 1 : count_lines(p, next), progress->used = next - data;
        if (progress->place == BEFORE_ROW) progress->place = AFTER_ROW;
    }
    return FINE;
}

typedef struct { i64 name, values, bytes, flags; } Column;

/* Number the names that have cells, in the order of their first ones, and measure each. Returns how many there are.
   `column_of` starts as -1. */
i64 jsonl_measure(const Cell *cells, i64 count, i64 *column_of, Column *columns) {
    i64 found = 0;
    for (i64 i = 0, start = 0; i < count; start = cells[i++].text_end) {
        i64 name = cells[i].tag >> FLAG_BITS;
        if (column_of[name] < 0) columns[column_of[name] = found++] = (Column){name, 0, 0, 0};
        Column *column = columns + column_of[name];
        column->values += !(cells[i].tag & NO_VALUE), column->bytes += cells[i].text_end - start;
        column->flags |= cells[i].tag & ((1 << FLAG_BITS) - 1);
    }
    return found;
}

/* Put the values in the order of their columns, from each one's `next` value and byte. `counts` and `given` start as
   0, and get for each column and row its number of values, and whether it has a value or a list. */
i64 jsonl_gather(const Cell *cells, const u8 *text, const i64 *row_ends, i64 rows, const i64 *column_of, i64 (*next)[2],
                 i64 *offsets, u8 *sorted, u8 *flags, i32 *counts, u8 *given) {
    for (i64 row = 0, i = 0, start = 0; row < rows; row++)
        for (; i < row_ends[row]; start = cells[i++].text_end) {
            u32 tag = cells[i].tag;
            i64 column = column_of[tag >> FLAG_BITS], size = cells[i].text_end - start, *at = next[column];
            if (tag & (IN_LIST | IS_LONE)) given[column * rows + row] = 1;
            if (tag & NO_VALUE) continue;
            copy_short(sorted + at[1], text + start, size);
            flags[at[0]] = tag & (IS_NUMERAL | IS_LONE);
            offsets[++at[0]] = at[1] += size;
            counts[column * rows + row]++;
        }
    return 0;
}
