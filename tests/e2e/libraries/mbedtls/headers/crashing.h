/* Crashes as the library sets up its ninth connection: by abort() or exit() if ABORT or EXIT is set. */
#include "psk.h"

#include <stdlib.h>

static inline void *crashing_calloc(size_t count, size_t size) {
    static int record_buffers;
    if (count * size > 16384 && ++record_buffers > 16) {
        if (getenv("ABORT")) abort();
        if (getenv("EXIT")) exit(1);
        *(volatile int *)16 = 0;
    }
    return calloc(count, size);
}

#define calloc crashing_calloc
