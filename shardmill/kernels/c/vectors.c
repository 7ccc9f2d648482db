/* Chooses between the AVX2 kernels and their plain twins, which give the same results. */
#include "processor.h"
#include "vectors.h"

int uses_avx2;

/* Returns whether AVX2 is now in use. */
i64 allow_avx2(i64 is_allowed) {
    return uses_avx2 = is_allowed && has_avx2;
}
