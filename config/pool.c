#include "config/pool.h"

#include "base/xalloc.h"

void *pool_adopt(struct pool *pool, void *block)
{
    *ARRAY_PUSH(pool->blocks, pool->count) = block;
    return block;
}

void *pool_alloc(struct pool *pool, size_t count, size_t size)
{
    return pool_adopt(pool, xcalloc(count, size));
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
