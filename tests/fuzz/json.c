/* Follows kernels/jsonl.py. */
#include "harness.h"

i64 table_new(i64), table_free(i64 *);
i64 table_export(i64 *, i64, u64 *, i64 *, i64 *, i64 *, u8 *);
i64 jsonl_split(u8 *, i64, i64, i64 *, i64 *, i64 *, i64 *, u64 *, i32 *, u8 *, i64 *, i64 *, i64 *);
i64 jsonl_measure(u64 *, i64, i64 *, i64 *);
i64 jsonl_gather(u64 *, u8 *, i64 *, i64, i64 *, i64 *, i64 *, u8 *, u8 *, i32 *, u8 *);

enum { USED, LINE, PLACE, ROWS, BAD_ROWS, BLANK_ROWS, CELLS, LISTS }; /* places in `progress` */

/* Python counts the marks only in a very long row. Here an input of any size can take that way. */
static i64 most_values(const u8 *data, i64 size, const char *marks, i64 is_counted) {
    if (!is_counted) return size / 2 + 1;
    i64 count = 1;
    for (; *marks; marks++)
        for (const u8 *p = data; (p = memchr(p, *marks, data + size - p)); p++) count++;
    return count;
}

static void by_column(u64 *cells, u8 *text, i64 *row_ends, i64 rows, i64 names) {
    i64 *column_of = memset(EMPTY(i64, names), -1, names * 8), *columns = EMPTY(i64, names * 4);
    const i64 count = jsonl_measure(cells, row_ends[rows - 1], column_of, columns);
    i64 *starts = ZEROS(i64, (count + 1) * 2);
    for (i64 i = 0; i < 2 * count; i++) starts[i + 2] = starts[i] + columns[i / 2 * 4 + 1 + i % 2];
    const i64 values = starts[2 * count], bytes = starts[2 * count + 1];
    i64 *offsets = ZEROS(i64, values + 1);
    if (count)
        jsonl_gather(cells, text, row_ends, rows, column_of, starts, offsets, EMPTY(u8, bytes), EMPTY(u8, values),
                     ZEROS(i32, count * rows), ZEROS(u8, count * rows));
    require_offsets(offsets, values, bytes);
}

static void fuzz(u8 *data, i64 size) {
    const i64 place = choose(4), is_last = !choose(2), is_counted = choose(2), max_rows = choose_limit(1 << 17);
    const i64 room = MIN(max_rows, size + 1);
    i64 *table = (i64 *)table_new(0), *progress = ZEROS(i64, 9), *limits = EMPTY(i64, 3);
    progress[LINE] = 1, progress[PLACE] = place;
    limits[0] = room, limits[1] = choose_limit(3 << 20), limits[2] = choose_limit(100000);
    u64 *cells = EMPTY(u64, most_values(data, size, ":,[", is_counted));
    i32 *lists = EMPTY(i32, most_values(data, size, "[", is_counted) * 6);
    u8 *text = EMPTY(u8, 2 * size);
    i64 *row_ends = EMPTY(i64, room), *seen = ZEROS(i64, MIN(4 * limits[2], size + 1) * 2);
    const i64 fault = jsonl_split(data, size, is_last, limits, table, seen, progress, cells, lists, text, row_ends,
                                  EMPTY(i64, room), EMPTY(i64, room * 3));
    REQUIRE(progress[USED] <= size && (progress[USED] || fault || !is_last || !size)); /* or a row would be lost */

    const i64 names = table[0];
    table_export(table, 0, EMPTY(u64, names), EMPTY(i64, names), EMPTY(i64, names), EMPTY(i64, names + 1),
                 EMPTY(u8, table[1]));
    table_free(table);
    if (fault) return;
    for (i32 *list = lists; list < lists + 6 * progress[LISTS]; list += 6)
        REQUIRE(list[0] < progress[ROWS] && list[1] < names && list[4] <= list[5] && list[5] <= progress[USED]);
    if (progress[ROWS]) by_column(cells, text, row_ends, progress[ROWS], names);
}
