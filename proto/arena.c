#include "proto/arena.h"

#include "base/xalloc.h"

#define FIRST_BLOCK_SIZE 4096
#define ALIGNMENT sizeof(uint64_t)

struct arena_block {
    struct arena_block *next;
    size_t size;
    _Alignas(ALIGNMENT) char bytes[];
};

static void free_blocks(struct arena_block *block)
{
    while (block) {
        struct arena_block *next = block->next;

        free(block);
        block = next;
    }
}

void arena_free(struct arena *arena)
{
    free_blocks(arena->blocks);
    *arena = (struct arena){ 0 };
}

void arena_clear(struct arena *arena)
{
    if (arena->blocks)
        free_blocks(take_ptr(&arena->blocks->next));
    arena->used = 0;
}

static void *allocate(void *arg, size_t wanted)
{
    struct arena *arena = arg;
    const size_t size = (wanted + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;

    if (!arena->blocks || size > arena->blocks->size - arena->used) {
        size_t room = MAX(size, arena->blocks ? 2 * arena->blocks->size : FIRST_BLOCK_SIZE);
        struct arena_block *block = xmalloc(sizeof(*block) + room);

        block->next = arena->blocks;
        block->size = room;
        *arena = (struct arena){ .blocks = block };
    }
    arena->used += size;
    return arena->blocks->bytes + arena->used - size;
}

static void keep(UNUSED void *arena, UNUSED void *memory)
{
}

void *arena_unpack(struct arena *arena, const ProtobufCMessageDescriptor *type, const void *bytes,
                   size_t size)
{
    return protobuf_c_message_unpack(type, &(ProtobufCAllocator){ allocate, keep, arena }, size,
                                     bytes);
}
