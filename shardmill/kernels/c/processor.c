/* Asks the processor itself: `__builtin_cpu_supports` needs a runtime library that the wheels' compiler lacks. */
#include "processor.h"

int has_crc_instruction, has_avx2;

#if defined(__x86_64__)
#include <cpuid.h>

static int has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

__attribute__((constructor)) static void find_instructions(void) {
    unsigned a, b, c, d;
    if (!__get_cpuid(1, &a, &b, &c, &d)) return;
    has_crc_instruction = has_all(c, bit_SSE4_2);
    if (!has_all(c, bit_OSXSAVE | bit_AVX | bit_POPCNT)) return;
    __asm__ volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    int system_saves_registers = has_all(a, 6); /* both halves of each */
    has_avx2 = system_saves_registers && __get_cpuid_count(7, 0, &a, &b, &c, &d) &&
               has_all(b, bit_AVX2 | bit_BMI | bit_BMI2);
}
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>

/* The first Armv8 processors could do without it. */
__attribute__((constructor)) static void find_instructions(void) {
    has_crc_instruction = (getauxval(AT_HWCAP) & HWCAP_CRC32) != 0;
}
#elif defined(__aarch64__) && defined(__APPLE__)
__attribute__((constructor)) static void find_instructions(void) { has_crc_instruction = 1; }
#endif
