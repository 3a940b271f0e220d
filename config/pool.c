#include "config/pool.h"

#include "base/xalloc.h"

/* A large cluster is a million small things, and malloc would be half of reading it. */
#define BLOCK_SIZE 8192
#define LARGEST_CUT 1024
#define ALIGNMENT _Alignof(max_align_t)

void *pool_adopt(struct pool *pool, void *block)
{
    *ARRAY_PUSH(pool->blocks, pool->count) = block;
    return block;
}

void *pool_alloc(struct pool *pool, size_t count, size_t size)
{
    if (count > LARGEST_CUT || size > LARGEST_CUT || count * size > LARGEST_CUT)
        return pool_adopt(pool, xcalloc(count, size));

    const size_t cut = (MAX(count * size, 1) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;

    if (cut > pool->room_size) {
        pool->room = pool_adopt(pool, xcalloc(1, BLOCK_SIZE));
        pool->room_size = BLOCK_SIZE;
    }
    pool->room += cut;
    pool->room_size -= cut;
    return pool->room - cut;
}

char *pool_printf(struct pool *pool, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);
    return pool_adopt(pool, text);
}

void pool_adopt_list(struct pool *pool, const struct strlist *list)
{
    for (size_t i = 0; i < list->count; i++)
        pool_adopt(pool, list->items[i]);
    pool_adopt(pool, list->items);
}

void pool_free(struct pool *pool)
{
    for (size_t i = 0; i < pool->count; i++)
        free(pool->blocks[i]);
    free(pool->blocks);
    *pool = (struct pool){ 0 };
}
