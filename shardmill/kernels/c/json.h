/* The tokens of JSON, for the kernels that read rows and lists. */
#pragma once
#include "common.h"

#define MAX_DEPTH 64
#define MAX_NAME 4096
#define TRY(call) do { int fault = (call); if (fault) return fault; } while (0)

typedef struct { const u8 *p, *end; } Cursor;

static inline int is_blank(u8 c) { return c == ' ' || c == '\t' || is_line_end(c); }

static inline int next_byte(Cursor *s) {
    while (s->p < s->end && *s->p <= ' ' && is_blank(*s->p)) s->p++;
    return s->p < s->end ? *s->p : -1;
}

static inline int accept(Cursor *s, int byte) { return next_byte(s) == byte ? (s->p++, 1) : 0; }

static inline int skip_word(Cursor *s, const char *word) {
    i64 size = (i64)strlen(word);
    return s->end - s->p >= size && !memcmp(s->p, word, size) ? (s->p += size, 1) : 0;
}

static inline i64 read_hex(Cursor *s, int digits) {
    i64 code = 0;
    if (s->end - s->p < digits) return -1;
    while (digits--) {
        u8 c = *s->p++, letter = (c | 0x20) - 'a';
        if (!is_digit(c) && letter > 5) return -1;
        code = code * 16 + (is_digit(c) ? c - '0' : letter + 10);
    }
    return code;
}

static inline u8 *put_escaped_code(Cursor *s, u8 *out, int digits) {
    i64 code = read_hex(s, digits);
    if (code >= 0xd800 && code < 0xdc00 && skip_word(s, "\\u")) {
        i64 low = read_hex(s, 4) - 0xdc00;
        code = low >= 0 && low < 0x400 ? 0x10000 + ((code - 0xd800) << 10) + low : -1;
    }
    if (code < 0 || (code >= 0xd800 && code < 0xe000) || code > 0x10ffff) return NULL;
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *out++ = more ? (u8)(0xff80 >> more | code >> 6 * more) : (u8)code;
    while (more--) *out++ = 0x80 | (code >> 6 * more & 63);
    return out;
}

/* Unescape the string whose opening quote is behind. Returns its end in `out`, or NULL. */
static inline u8 *read_string(Cursor *s, u8 *out, u8 quote, int takes_python) {
    static const char escapes[] = "\"\\/bfnrt'", meanings[] = "\"\\/\b\f\n\r\t'";
    while (out) {
        const u8 *p = s->p, *end = s->end;
        while (p < end && *p != quote && *p != '\\') *out++ = *p++;
        if (p < end && *p == quote) return s->p = p + 1, out;
        if (end - p < 2) break;
        const char *escape = memchr(escapes, p[1], 8 + takes_python);
        int digits = p[1] == 'u' ? 4 : !takes_python ? 0 : p[1] == 'x' ? 2 : p[1] == 'U' ? 8 : 0;
        s->p = p + 2;
        if (escape) *out++ = meanings[escape - escapes];
        else out = digits ? put_escaped_code(s, out, digits) : NULL;
    }
    return NULL;
}

/* Past the string whose opening quote is behind, or NULL if it has no end. */
static inline const u8 *string_end(const u8 *p, const u8 *end) {
    while (p < end && *p != '"') p += *p == '\\' && p + 1 < end ? 2 : 1;
    return p < end ? p + 1 : NULL;
}

/* Past the value at `p`, judged by its quotes and brackets alone, or NULL if it may go on after `end`. */
static inline const u8 *value_end(const u8 *p, const u8 *end) {
    if (p < end && *p != '"' && *p != '[' && *p != '{') {
        while (p < end && *p != ',' && *p != ']' && *p != '}' && !is_blank(*p)) p++;
        return p < end ? p : NULL;
    }
    for (i64 depth = 0; p && p < end;) {
        u8 c = *p++;
        if (c == '"') p = string_end(p, end);
        else depth += ((c | 0x20) == '{') - ((c | 0x20) == '}'); /* or a square bracket */
        if (!depth) return p;
    }
    return NULL;
}

/* Copy a list's text. One that is laid out on several lines is put on one, spaced as Python's `json` spaces it, which
   may make it up to twice as long. */
static inline u8 *put_list_text(const u8 *p, const u8 *end, u8 *out) {
    if (!memchr(p, '\n', end - p) && !memchr(p, '\r', end - p)) return (u8 *)memcpy(out, p, end - p) + (end - p);
    while (p < end) {
        const u8 *stop = *p == '"' ? string_end(p + 1, end) : p + 1;
        if (!stop) stop = end;
        if (!is_blank(*p)) out = (u8 *)memcpy(out, p, stop - p) + (stop - p);
        if (*p == ',' || *p == ':') *out++ = ' ';
        p = stop;
    }
    return out;
}
