#include "proto/token.h"

#include "base/clock.h"

#include <errno.h>
#include <sys/random.h>

ProtobufCBinaryData token_make(uint8_t token[TOKEN_SIZE])
{
    /* The time comes first, so that a user's new tokens share a page of the head's index. */
    const uint32_t seconds = htobe32((uint32_t)(clock_wall_ms() / 1000));
    const size_t random = TOKEN_SIZE - sizeof(seconds);

    memcpy(token, &seconds, sizeof(seconds));
    while (getrandom(token + sizeof(seconds), random, 0) != (ssize_t)random) {
        if (errno != EINTR)
            abort();
    }
    return (ProtobufCBinaryData){ TOKEN_SIZE, token };
}
