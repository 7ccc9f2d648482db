/* Lists written as text, to their values and the lengths of each level. The text is JSON that jsonl.c has checked,
   or else a cell as Python, NumPy or a database prints a list. Serving adds one thing to JSON: a list in round
   brackets, which never stays text. */
#include "json.h"

/* The same names as in lists.py. */
enum { IN_CELL = 1, SPACES_DIVIDE = 2, KEEPS_TEXT = 4 };
enum { FINE, NOT_A_LIST, TOO_DEEP, HOLDS_OBJECT };
enum { IS_NUMERAL = 1 };

typedef struct { i32 fault, depth, is_shallow, filled; } Cell; /* `is_shallow`: a value stood in place of a list */

typedef struct {
    Cursor at;
    const u8 *path; /* the dotted name to follow through objects, from its first dot */
    i64 path_size, depth, mode;
    i64 *next;      /* for each level its next place in `lengths`, then the next value's, then the next byte's */
    i32 *lengths;   /* NULL while only counting. A null in place of a list has the length -1. */
    i64 *offsets;
    u8 *text, *flags, *scratch;
    Cell *cell;
} Reader;

static inline void add_length(Reader *s, i64 level, i32 length) {
    if (s->lengths) s->lengths[s->next[level]] = length;
    s->next[level]++;
}

/* The value is in `scratch`. In place of a list it is a list of one, or a null list if it is empty. */
static int add_value(Reader *s, i64 level, i64 size, int flags) {
    if (level < s->depth && !size) return add_length(s, level, -1), FINE;
    for (; level < s->depth; level++) add_length(s, level, 1), s->cell->is_shallow = 1;
    i64 *next = s->next + s->depth;
    if (s->lengths) {
        memcpy(s->text + next[1], s->scratch, size);
        s->flags[next[0]] = (u8)flags, s->offsets[next[0] + 1] = next[1] + size;
    }
    next[0]++, next[1] += size, s->cell->filled += size > 0;
    return FINE;
}

static int skip_value(Reader *s) {
    next_byte(&s->at);
    const u8 *end = value_end(s->at.p, s->at.end);
    return end && end > s->at.p ? (s->at.p = end, FINE) : NOT_A_LIST;
}

static int read_value(Reader *s, i64 level, i64 matched, int is_item, int nesting);

/* Reads the member that is on the path, if there is one. The brace is behind. */
static int read_members(Reader *s, i64 level, i64 matched, int nesting, int *is_found) {
    if (nesting > MAX_DEPTH) return TOO_DEEP;
    if (accept(&s->at, '}')) return FINE;
    do {
        u8 *key_end;
        if (!accept(&s->at, '"') || !(key_end = read_string(&s->at, s->scratch, '"', 0)) || !accept(&s->at, ':'))
            return NOT_A_LIST;
        i64 size = key_end - s->scratch, past = matched + 1 + size;
        int is_on_path = !*is_found && past <= s->path_size && !memcmp(s->path + matched + 1, s->scratch, size) &&
                         (past == s->path_size || s->path[past] == '.');
        int first = next_byte(&s->at);
        if (is_on_path && first == '{') {
            s->at.p++;
            TRY(read_members(s, level, past, nesting + 1, is_found));
        } else if (is_on_path && (past == s->path_size || first == '[')) {
            *is_found = 1;
            TRY(read_value(s, level, past, 0, nesting + 1));
        } else TRY(skip_value(s));
    } while (accept(&s->at, ','));
    return accept(&s->at, '}') ? FINE : NOT_A_LIST;
}

static inline int closing(const Reader *s, int opening) {
    if (opening == '[') return ']';
    if (!(s->mode & IN_CELL)) return opening == '(' ? ')' : 0;
    return !(s->mode & SPACES_DIVIDE) ? 0 : opening == '(' ? ')' : opening == '{' ? '}' : 0;
}

/* `is_item` counts the lists directly around a value. */
static int read_items(Reader *s, i64 level, i64 matched, int is_item, int nesting) {
    int close = closing(s, *s->at.p++), commas = 0, spaces = 0;
    i32 length = 0;
    if (level >= s->cell->depth) s->cell->depth = (i32)level + 1;
    while (!accept(&s->at, close)) {
        /* NumPy puts only spaces between items. A mix may be numbers with a decimal comma. */
        if (length && accept(&s->at, ',')) commas = 1;
        else if (length && s->at.p < s->at.end && is_blank(s->at.p[-1])) spaces = 1;
        else if (length) return NOT_A_LIST;
        if (commas && spaces) return NOT_A_LIST;
        if (commas && accept(&s->at, close)) break;
        TRY(read_value(s, level + 1, matched, is_item + 1, nesting + 1));
        length++;
    }
    add_length(s, level, length);
    return FINE;
}

static inline int is_spelled(const u8 *p, i64 size, const char *word) {
    return (size_t)size == strlen(word) && !memcmp(p, word, size);
}

static int read_bare(Reader *s, i64 level) {
    const u8 *start = s->at.p, *p = start;
    const int is_word = s->mode & IN_CELL && !(s->mode & SPACES_DIVIDE);
    for (; p < s->at.end && *p != ',' && *p != ']' && *p != '['; p++)
        if (!is_word && (is_blank(*p) || *p == '}' || *p == ')')) break;
    while (p > start && is_blank(p[-1])) p--;
    i64 size = p - start;
    /* NumPy and pandas print "..." for the part of a long list that they leave out. */
    if (!size || is_spelled(start, size, "...")) return NOT_A_LIST;
    s->at.p = p;
    if (is_spelled(start, size, "null") || is_spelled(start, size, "None") || is_spelled(start, size, "NULL") ||
        is_spelled(start, size, "nan") || is_spelled(start, size, "<NA>"))
        size = 0;
    memcpy(s->scratch, start, size);
    return add_value(s, level, size, IS_NUMERAL);
}

static int read_value(Reader *s, i64 level, i64 matched, int is_item, int nesting) {
    const int first = next_byte(&s->at), is_there = matched == s->path_size;
    const u8 *start = s->at.p;
    if (nesting > MAX_DEPTH) return TOO_DEEP;
    if (closing(s, first)) {
        if (!is_item || first == '(' || (is_there && !(s->mode & KEEPS_TEXT)))
            return level < s->depth ? read_items(s, level, matched, is_item, nesting) : TOO_DEEP;
        TRY(skip_value(s));
        return add_value(s, level, is_there ? put_list_text(start, s->at.p, s->scratch) - s->scratch : 0, 0);
    }
    if (first == '{') {
        /* An object in a key's own list has columns of its own. One in a list in a list has none. */
        if (s->mode & IN_CELL || is_item > 1) return HOLDS_OBJECT;
        int is_found = 0;
        s->at.p++;
        TRY(read_members(s, level, matched, nesting + 1, &is_found));
        return is_found ? FINE : add_value(s, level, 0, 0);
    }
    if (!is_there) {
        TRY(skip_value(s));
        return add_value(s, level, 0, 0);
    }
    if (first != '"' && first != '\'') return read_bare(s, level);
    s->at.p++;
    u8 *end = read_string(&s->at, s->scratch, (u8)first, s->mode & IN_CELL);
    return end ? add_value(s, level, end - s->scratch, 0) : NOT_A_LIST;
}

/* Call once with no `lengths`, to count in `next` and to find the faults, and again to fill. A cell with a fault, or
   an empty one, is a null list. `scratch` has room for twice the longest cell. */
i64 split_lists(const i64 *bounds, const u8 *data, i64 count, const u8 *path, i64 path_size, i64 depth, i64 mode,
                u8 *scratch, Cell *cells, i64 *next, i32 *lengths, i64 *offsets, u8 *text, u8 *flags) {
    Reader s = {{0}, path, path_size, depth, mode, next, lengths, offsets, text, flags, scratch, NULL};
    i64 before[MAX_DEPTH + 2];
    for (i64 i = 0; i < count; i++) {
        s.at = (Cursor){data + bounds[i], data + bounds[i + 1]}, s.cell = cells + i;
        if (cells[i].fault || s.at.p == s.at.end) {
            add_length(&s, 0, -1);
            continue;
        }
        cells[i] = (Cell){0};
        if (!closing(&s, next_byte(&s.at))) { /* one value */
            memcpy(scratch, data + bounds[i], bounds[i + 1] - bounds[i]);
            add_value(&s, 0, bounds[i + 1] - bounds[i], 0);
            continue;
        }
        memcpy(before, next, (depth + 2) * sizeof(i64));
        cells[i].fault = read_value(&s, 0, 0, 0, 0);
        if (!cells[i].fault && next_byte(&s.at) >= 0) cells[i].fault = NOT_A_LIST;
        if (cells[i].fault) memcpy(next, before, (depth + 2) * sizeof(i64)), add_length(&s, 0, -1);
    }
    return 0;
}
