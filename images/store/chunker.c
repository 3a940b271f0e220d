/* A gear hash, as in FastCDC. Any change here changes the digest that every image gets. */
#include "images/store/chunker.h"

#include "images/manifest.h"

#include <pthread.h>

#define MIN_SIZE (16 << 10)
#define USUAL_SIZE (56 << 10)
/* Cuts are rare before the usual size and likely after it, which keeps sizes near 64 KiB. */
#define EARLY_MASK (~UINT64_C(0) << (64 - 18))
#define LATE_MASK (~UINT64_C(0) << (64 - 14))

static uint64_t gear[256];

static void make_gear(void)
{
    for (unsigned i = 0; i < ARRAY_SIZE(gear); i++) {
        struct hash hash = hash_of(&(uint8_t){ i }, 1);

        for (size_t j = 0; j < sizeof(*gear); j++)
            gear[i] = gear[i] << 8 | hash.bytes[j];
    }
}

size_t chunker_cut(const uint8_t *bytes, size_t size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    uint64_t rolling = 0;

    pthread_once(&once, make_gear);
    size = MIN(size, CHUNK_MAX_SIZE);
    for (size_t i = MIN_SIZE; i < size; i++) {
        rolling = (rolling << 1) + gear[bytes[i]];
        if (!(rolling & (i < USUAL_SIZE ? EARLY_MASK : LATE_MASK)))
            return i + 1;
    }
    return size;
}
