# What GCC and Clang have built in.
cdef extern from * nogil:
    int leading_zeros "__builtin_clzll"(unsigned long long) noexcept  # of a word that is not 0
    int trailing_zeros "__builtin_ctzll"(unsigned long long) noexcept  # likewise
    int count_ones "__builtin_popcountll"(unsigned long long) noexcept
    void prefetch "__builtin_prefetch"(const void *) noexcept
    # Atomically: puts the last in that place if the other is there, and gives what was there.
    unsigned int swap_if "__sync_val_compare_and_swap"(unsigned int *, unsigned int, unsigned int) noexcept
    ctypedef unsigned long long u128 "__uint128_t"

# `crc32c_extend` of Google's library, which is called by its address.
ctypedef unsigned int (*ExtendCrc)(unsigned int, const unsigned char *, size_t) noexcept nogil
