/* A library of nothing but the sentinels' common blocks: see fortran/shared_blocks.h. */
#include "sentinels.h"

#define DEFINE_BLOCK(symbol, bytes) \
    __attribute__((visibility("default"))) _Alignas(64) char(symbol)[bytes];
SENTINEL_BLOCKS(DEFINE_BLOCK)
