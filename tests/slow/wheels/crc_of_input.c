/* Loads a library as ctypes would, and prints the CRC-32C of each start of its standard input. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>

int main(int count, char **arguments) {
    static unsigned char data[4096];
    void *library = count == 2 ? dlopen(arguments[1], RTLD_NOW) : NULL;
    if (!library) return fprintf(stderr, "%s\n", dlerror()), 1;
    int64_t (*crc32c)(const void *, int64_t, int64_t) = dlsym(library, "crc32c");
    int64_t size = fread(data, 1, sizeof data, stdin);
    for (int64_t stop = 0; stop <= size; stop++) printf("%ld\n", (long)crc32c(data, stop, 0));
    return 0;
}
