/* Text to instants. Arrow's strptime is no use here: it turns 30 February into a day in March. */
#include <strings.h>

#include "common.h"

enum { OK, NOT_A_TIME = 2, OUT_OF_RANGE = 4 }; /* as in numbers.c */

typedef struct { i64 year, month, day, hour, minute, second, nanosecond, zone, half_day; } Time;

static const char *const MONTHS[] = {"january", "february", "march",     "april",   "may",      "june",
                                     "july",    "august",   "september", "october", "november", "december"};
static const char *const DAYS[] = {"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"};
static const char *const HALF_DAYS[] = {"am", "pm"};
static const char *const UTC_NAMES[] = {"z", "utc", "gmt"};

/* Every reader returns where it stopped, or NULL. */
static const u8 *read_field(const u8 *p, const u8 *end, int fewest, int most, i64 *out) {
    int count = 0;
    for (*out = 0; count < most && p < end && is_digit(*p); count++) *out = *out * 10 + (*p++ - '0');
    return count >= fewest ? p : NULL;
}

/* A name from the list, whole or cut to three letters or more; `out` counts from 1. */
static const u8 *read_name(const u8 *p, const u8 *end, const char *const *names, int count, i64 *out) {
    size_t length = 0;
    while (p + length < end && (u8)((p[length] | 0x20) - 'a') < 26) length++;
    for (int i = 0; i < count; i++)
        if ((length >= 3 || length == strlen(names[i])) && !strncasecmp((const char *)p, names[i], length))
            return *out = i + 1, p + length;
    return NULL;
}

static const u8 *read_fraction(const u8 *p, const u8 *end, Time *t) {
    const u8 *stop = read_field(p, end, 1, 9, &t->nanosecond);
    for (i64 count = stop ? stop - p : 9; count < 9; count++) t->nanosecond *= 10;
    while (stop && stop < end && is_digit(*stop)) stop++;
    return stop;
}

static const u8 *read_zone(const u8 *p, const u8 *end, Time *t) {
    i64 hours, minutes = 0;
    const u8 *named = read_name(p, end, UTC_NAMES, 3, &hours);
    if (named) p = named;
    if (p == end || (*p != '+' && *p != '-')) return named;
    int sign = *p == '-' ? -1 : 1;
    if (!(p = read_field(p + 1, end, 2, 2, &hours))) return NULL;
    if (p < end && (*p == ':' || is_digit(*p))) p = read_field(p + (*p == ':'), end, 2, 2, &minutes);
    t->zone = sign * (hours * 3600 + minutes * 60);
    return hours < 24 && minutes < 60 ? p : NULL;
}

static const u8 *skip_spaces(const u8 *p, const u8 *end) {
    while (p < end && (*p == ' ' || *p == '\t')) p++;
    return p;
}

static const u8 *read_format(const u8 *p, const u8 *end, const char *format, Time *t) {
    i64 unused;
    for (; p && *format; format++) {
        switch (*format == '%' ? *++format : 0) {
        case 'Y': p = read_field(p, end, 4, 4, &t->year); break;
        case 'y': p = read_field(p, end, 2, 2, &t->year), t->year += t->year < 69 ? 2000 : 1900; break;
        case 'm': p = read_field(p, end, 1, 2, &t->month); break;
        case 'd': p = read_field(p, end, 1, 2, &t->day); break;
        case 'H': case 'I': p = read_field(p, end, 1, 2, &t->hour); break;
        case 'M': p = read_field(p, end, 1, 2, &t->minute); break;
        case 'S': p = read_field(p, end, 1, 2, &t->second); break;
        case 'f': p = read_fraction(p, end, t); break;
        case 'b': case 'B': p = read_name(p, end, MONTHS, 12, &t->month); break;
        case 'a': case 'A': p = read_name(p, end, DAYS, 7, &unused); break;
        case 'p': p = read_name(p, end, HALF_DAYS, 2, &t->half_day); break;
        case 'z': case 'Z': p = read_zone(p, end, t); break;
        default: p = *format == ' ' ? skip_spaces(p, end) : p < end && *p == (u8)*format ? p + 1 : NULL;
        }
    }
    return p;
}

/* The time of day and the zone that may follow any date. */
static const u8 *read_clock(const u8 *p, const u8 *end, Time *t) {
    if (!p || p == end) return p;
    if (*p != 'T' && *p != ' ' && *p != ',') return NULL;
    p = read_format(p + 1, end, " %H:%M", t);
    if (p && p < end && *p == ':') p = read_format(p, end, ":%S", t);
    if (p && p < end && (*p == '.' || *p == ',')) p = read_fraction(p + 1, end, t);
    const u8 *past_half_day = read_format(p, end, " %p", t);
    if (past_half_day) p = past_half_day;
    return p == end ? p : read_format(p, end, " %z", t);
}

static int to_instant(Time t, i64 per_second, i64 *out) {
    static const int lengths[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    int leap = t.year % 4 == 0 && (t.year % 100 != 0 || t.year % 400 == 0);
    if (t.year < 1 || t.month < 1 || t.month > 12 || t.day < 1) return NOT_A_TIME;
    if (t.day > lengths[t.month - 1] + (leap && t.month == 2)) return NOT_A_TIME;
    if (t.hour > (t.half_day ? 12 : 23) || t.minute > 59 || t.second > 60) return NOT_A_TIME;
    if (t.half_day) t.hour = t.hour % 12 + 12 * (t.half_day - 1);
    i64 years = t.year - 1, days = years * 365 + years / 4 - years / 100 + years / 400 - 719162; /* to 1970 */
    for (int month = 1; month < t.month; month++) days += lengths[month - 1] + (leap && month == 2);
    i64 seconds = (days + t.day - 1) * 86400 + t.hour * 3600 + t.minute * 60 + t.second - t.zone;
    if (__builtin_mul_overflow(seconds, per_second, out)) return OUT_OF_RANGE;
    return __builtin_add_overflow(*out, t.nanosecond / (1000000000 / per_second), out) ? OUT_OF_RANGE : OK;
}

/* `formats` follow each other, each ended by a zero byte, and end with an empty one. The first that fits wins. */
i64 parse_times(const i64 *offsets, const u8 *data, i64 count, const char *formats, i64 per_second, i64 *out,
                u8 *status) {
    for (i64 i = 0; i < count; i++) {
        i64 length = offsets[i + 1] - offsets[i];
        /* Logs and dated tables repeat a time in row after row. */
        if (i && length && length == offsets[i] - offsets[i - 1] &&
            !memcmp(data + offsets[i], data + offsets[i - 1], length)) {
            out[i] = out[i - 1], status[i] = status[i - 1];
            continue;
        }
        const u8 *end = data + offsets[i + 1], *p = skip_spaces(data + offsets[i], end);
        while (p < end && end[-1] <= ' ') end--;
        out[i] = 0, status[i] = NOT_A_TIME;
        for (const char *format = formats; *format && status[i] == NOT_A_TIME; format += strlen(format) + 1) {
            Time t = {.year = 1900, .month = 1, .day = 1};
            const u8 *stop = read_clock(read_format(p, end, format, &t), end, &t);
            if (stop && stop == end) status[i] = to_instant(t, per_second, out + i);
        }
    }
    return 0;
}
