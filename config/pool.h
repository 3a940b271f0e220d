/* Memory that is freed all at once. A zeroed pool is empty. */
#pragma once
#include "base/strlist.h"

struct pool {
    void **blocks;
    size_t count;
    char *room; /* what is left of the block that small things are cut from */
    size_t room_size;
};

#define AUTO_POOL AUTO(pool_free)

void *pool_adopt(struct pool *pool, void *block); /* takes a block from malloc, and returns it */
void *pool_alloc(struct pool *pool, size_t count, size_t size); /* zeroed */
PRINTF_LIKE(2, 3) char *pool_printf(struct pool *pool, const char *format, ...);
/* Takes the list's memory, after which the list must not grow or be freed. */
void pool_adopt_list(struct pool *pool, const struct strlist *list);
void pool_free(struct pool *pool);
