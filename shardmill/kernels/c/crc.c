/* CRC-32C, with the processor's instruction where there is one. */
#include "processor.h"
#include "wire.h"

#define POLYNOMIAL 0x82f63b78u

static u32 byte_table[256];

__attribute__((constructor)) static void fill_byte_table(void) {
    for (u32 byte = 0; byte < 256; byte++) {
        u32 crc = byte;
        for (int bit = 0; bit < 8; bit++) crc = (crc >> 1) ^ (crc & 1 ? POLYNOMIAL : 0);
        byte_table[byte] = crc;
    }
}

#if defined(__x86_64__)
#include <nmmintrin.h>
#define WITH_INSTRUCTION __attribute__((target("sse4.2,crc32")))
#define CRC_OF_WORD _mm_crc32_u64
#elif defined(__aarch64__)
#define WITH_INSTRUCTION
#define CRC_OF_WORD crc_of_word
/* In assembly, since GCC and Clang each spell the target for the intrinsic in their own way. */
static inline u32 crc_of_word(u32 crc, u64 word) {
    __asm__(".arch_extension crc\n crc32cx %w0, %w0, %x1" : "+r"(crc) : "r"(word));
    return crc;
}
#endif

i64 crc32c_join(i64 first, i64 second, i64 second_size);

#ifdef CRC_OF_WORD
enum { LONG_RUN = 1 << 16 };

/* Of at least eight bytes. Those before the whole words go in as one word that starts with zeros. */
WITH_INSTRUCTION static inline u32 extend_by_words(u64 crc, const u8 *data, i64 size) {
    const int odd_bits = size % 8 * 8;
    crc = CRC_OF_WORD(0, (load64(data) ^ crc) << 1 << (63 - odd_bits)) ^ crc >> odd_bits;
    for (i64 at = size % 8; at < size; at += 8) crc = CRC_OF_WORD(crc, load64(data + at));
    return (u32)crc;
}

/* The instruction can start three times before it ends once. */
WITH_INSTRUCTION static u32 extend_in_thirds(u64 first, const u8 *data, i64 size) {
    const i64 third = (size / 24 - 1) * 8;
    u64 second = ~0u, last = ~0u;
    for (const u8 *p = data; p < data + third; p += 8) {
        first = CRC_OF_WORD(first, load64(p));
        second = CRC_OF_WORD(second, load64(p + third));
        last = CRC_OF_WORD(last, load64(p + 2 * third));
    }
    last = extend_by_words(last, data + 3 * third, size - 3 * third);
    return ~(u32)crc32c_join(crc32c_join((u32)~first, (u32)~second, third), (u32)~last, size - 2 * third);
}

/* Four records side by side, for the same reason. Returns 0 if one is too short or too long for that. */
WITH_INSTRUCTION static int seal_four(u8 *frames, const i64 *offsets) {
    i64 sizes[4], common = LONG_RUN;
    u64 crcs[4] = {~0u, ~0u, ~0u, ~0u};
    for (int i = 0; i < 4; i++) {
        if ((sizes[i] = offsets[i + 1] - offsets[i] - FRAME_BYTES) < 8 || sizes[i] >= LONG_RUN) return 0;
        if (sizes[i] < common) common = sizes[i];
    }
    common = common / 8 * 8 - 8;
    for (i64 at = 12; at < 12 + common; at += 8)
        for (int i = 0; i < 4; i++) crcs[i] = CRC_OF_WORD(crcs[i], load64(frames + offsets[i] + at));
    for (int i = 0; i < 4; i++) {
        u8 *frame = frames + offsets[i];
        store32(frame + 12 + sizes[i], masked(~extend_by_words(crcs[i], frame + 12 + common, sizes[i] - common)));
        store64(frame, sizes[i]), store32(frame + 8, masked(~(u32)CRC_OF_WORD(~0u, sizes[i])));
    }
    return 1;
}
#endif

void seal_frames(u8 *frames, const i64 *offsets, i64 count) {
    for (i64 i = 0; i < count; i++) {
#ifdef CRC_OF_WORD
        while (has_crc_instruction && i + 4 <= count && seal_four(frames, offsets + i)) i += 4;
#endif
        if (i < count) seal_frame(frames + offsets[i], offsets[i + 1] - offsets[i] - FRAME_BYTES);
    }
}

i64 crc32c(const u8 *data, i64 size, i64 previous) {
    u32 crc = ~(u32)previous;
#ifdef CRC_OF_WORD
    if (size >= 8 && has_crc_instruction)
        return (u32) ~(size < LONG_RUN ? extend_by_words : extend_in_thirds)(crc, data, size);
#endif
    for (i64 at = 0; at < size; at++) crc = (crc >> 8) ^ byte_table[(crc ^ data[at]) & 0xff];
    return (u32)~crc;
}

static u32 multiply(u32 a, u32 b) {
    u32 product = 0;
    for (; a; a <<= 1, b = (b >> 1) ^ (b & 1 ? POLYNOMIAL : 0))
        if (a & 0x80000000u) product ^= b;
    return product;
}

/* The checksum of two runs of bytes, one after the other, from the checksum of each. */
i64 crc32c_join(i64 first, i64 second, i64 second_size) {
    u32 shifted = (u32)first;
    for (u32 power = 1u << 23; second_size; second_size >>= 1, power = multiply(power, power)) /* from x^8 */
        if (second_size & 1) shifted = multiply(shifted, power);
    return shifted ^ (u32)second;
}
