#include "launch/relay/tree.h"

size_t tree_split(struct span span, struct span parts[TREE_FAN_OUT])
{
    uint64_t size = span.end - span.first;
    size_t count = MIN(size, TREE_FAN_OUT);

    for (size_t i = 0; i < count; i++) {
        parts[i].first = span.first + size * i / count;
        parts[i].end = span.first + size * (i + 1) / count;
    }
    return count;
}
