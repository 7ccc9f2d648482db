/* Follows lists.py, numbers.py, times.py and words.py in kernels/. The data is cells between NUL bytes, or others. */
#include "harness.h"

i64 split_lists(i64 *, u8 *, i64, u8 *, i64, i64, i64, u8 *, i32 *, i64 *, i32 *, i64 *, u8 *, u8 *);
i64 parse_ints(i64 *, u8 *, i64, i64 *, i64 *, u8 *), parse_floats(i64 *, u8 *, i64, i64 *, float *, u8 *);
i64 parse_doubles(i64 *, u8 *, i64, i64 *, double *, u8 *);
i64 number_traits(i64 *, u8 *, i64, i64 *, u32 *), tally_kinds(u32 *, i64, i64 *);
i64 parse_times(i64 *, u8 *, i64, u8 *, i64, i64 *, u8 *);
i64 split_words(i64 *, u8 *, i64, i64 *, i64 *);

#define NESTING 64

static void lists(Strings texts) {
    static const char *const paths[] = {"", ".a", ".a.b", ".", "..a"};
    const i64 mode = choose(8), depth = 1 + choose(NESTING);
    const char *path = paths[choose(COUNT(paths))];
    const i64 path_size = strlen(path);
    u8 *name = copy_of(path, path_size + 1), *scratch = EMPTY(u8, 2 * texts.longest);
    i32 *cells = ZEROS(i32, texts.count * 4);
    i64 *counts = ZEROS(i64, depth + 2), *next = ZEROS(i64, depth + 2), total = 0;
    split_lists(texts.offsets, texts.data, texts.count, name, path_size, depth, mode, scratch, cells, counts, NULL,
                NULL, NULL, NULL);
    for (i64 level = 0; level < depth; level++) next[level] = total, total += counts[level];
    const i64 values = counts[depth], bytes = counts[depth + 1];
    i32 *lengths = EMPTY(i32, total + 1);
    i64 *offsets = ZEROS(i64, values + 1);
    split_lists(texts.offsets, texts.data, texts.count, name, path_size, depth, mode, scratch, cells, next, lengths,
                offsets, EMPTY(u8, bytes), EMPTY(u8, values));
    require_offsets(offsets, values, bytes);
    for (i64 level = 0, items = texts.count; level <= depth; level++) { /* each level's lengths add up to the next */
        REQUIRE(counts[level] == items);
        items = 0;
        for (i64 i = 0; level < depth && i < counts[level]; i++, lengths++) items += *lengths > 0 ? *lengths : 0;
    }

    split_lists(texts.offsets, texts.data, texts.count, copy_of("", 1), 0, NESTING, mode, scratch,
                ZEROS(i32, texts.count * 4), ZEROS(i64, NESTING + 2), NULL, NULL, NULL, NULL);
}

static void numbers(Strings cells) {
    static const i64 marks[] = {'.', -1, ',', ' ', '\'', '_', '-', '+', 0};
    i64 *styles = EMPTY(i64, 4);
    for (i64 i = 0; i < 4; i++) styles[i] = marks[(i + choose(COUNT(marks))) % COUNT(marks)];
    i64 *style = (i64 *)copy_of(styles, 16);
    u8 *status = EMPTY(u8, cells.count);
    parse_ints(cells.offsets, cells.data, cells.count, style, EMPTY(i64, cells.count), status);
    parse_floats(cells.offsets, cells.data, cells.count, style, EMPTY(float, cells.count), status);
    parse_doubles(cells.offsets, cells.data, cells.count, style, EMPTY(double, cells.count), status);
    u32 *traits = EMPTY(u32, cells.count);
    number_traits(cells.offsets, cells.data, cells.count, styles, traits);
    tally_kinds(traits, cells.count, EMPTY(i64, cells.count * 3));
}

/* As spec/feature.py checks a user's format, save that it need not have a directive. */
static int is_format(const u8 *p, const u8 *end) {
    for (; p < end; p++)
        if (!*p || (*p == '%' && (++p == end || !*p || !strchr("YymdHIMSfbBaApzZ%", *p)))) return 0;
    return 1;
}

/* In some usual formats, or in the one that the first cell spells. */
static void times(Strings cells) {
    static const char usual[] = "%Y-%m-%d\0%d.%m.%Y\0%b %d, %Y\0%a, %d %b %Y\0%m/%d/%y\0";
    static const i64 units[] = {1, 1000, 1000000, 1000000000};
    const i64 size = cells.offsets[1], is_own = choose(2) && is_format(cells.data, cells.data + size);
    u8 *formats = is_own ? memcpy(ZEROS(u8, size + 2), cells.data, size) : copy_of(usual, sizeof usual);
    parse_times(cells.offsets, cells.data, cells.count, formats, units[choose(4)], EMPTY(i64, cells.count),
                EMPTY(u8, cells.count));
}

static void words(Strings texts) {
    const i64 size = texts.offsets[texts.count];
    i64 *bounds = EMPTY(i64, size + texts.count + 1), *firsts = EMPTY(i64, texts.count + 1);
    const i64 count = split_words(texts.offsets, texts.data, texts.count, bounds, firsts);
    require_offsets(firsts, texts.count, count);
    if (count) require_offsets(bounds, 2 * count - 1, size);
}

static void fuzz(u8 *data, i64 size) {
    Strings cells = strings_of(data, size, (u8)choose(256));
    lists(cells), numbers(cells), times(cells), words(cells);
}
