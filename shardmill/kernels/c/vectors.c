/* Chooses between the AVX2 kernels and their plain twins, which give the same results. */
#include "vectors.h"

int uses_avx2;

/* Returns whether AVX2 is now in use. */
i64 allow_avx2(i64 is_allowed) {
#ifdef AVX2
    uses_avx2 = is_allowed && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
#endif
    return uses_avx2;
}
