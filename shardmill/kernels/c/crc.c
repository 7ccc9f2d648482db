/* CRC-32C, with the processor's instruction where there is one. */
#include "common.h"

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
#define HAS_INSTRUCTION __builtin_cpu_supports("sse4.2")
#define WITH_INSTRUCTION __attribute__((target("sse4.2,crc32")))
#define CRC_OF_WORD _mm_crc32_u64
#elif defined(__aarch64__) && (defined(__linux__) || defined(__APPLE__))
#ifdef __APPLE__
#define HAS_INSTRUCTION 1
#else
#include <sys/auxv.h>
#define HAS_INSTRUCTION has_instruction
static int has_instruction; /* the first Armv8 processors could do without it */
__attribute__((constructor)) static void find_instruction(void) { has_instruction = getauxval(AT_HWCAP) & HWCAP_CRC32; }
#endif
#define WITH_INSTRUCTION
#define CRC_OF_WORD crc_of_word
/* In assembly, since GCC and Clang each spell the target for the intrinsic in their own way. */
static inline u32 crc_of_word(u32 crc, u64 word) {
    __asm__(".arch_extension crc\n crc32cx %w0, %w0, %x1" : "+r"(crc) : "r"(word));
    return crc;
}
#endif

#ifdef CRC_OF_WORD
WITH_INSTRUCTION static u32 extend_by_words(u64 crc, const u8 *data, i64 words) {
    for (i64 i = 0; i < words; i++) crc = CRC_OF_WORD(crc, load64(data + 8 * i));
    return (u32)crc;
}
#endif

i64 crc32c(const u8 *data, i64 size, i64 previous) {
    u32 crc = ~(u32)previous;
    i64 done = 0;
#ifdef CRC_OF_WORD
    if (HAS_INSTRUCTION) {
        crc = extend_by_words(crc, data, size / 8);
        done = size / 8 * 8;
    }
#endif
    for (; done < size; done++) crc = (crc >> 8) ^ byte_table[(crc ^ data[done]) & 0xff];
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
