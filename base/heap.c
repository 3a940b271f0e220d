#include "base/heap.h"

#include <malloc.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#define HUGE_PAGE (2 << 20)
#define GROWTH_STEP (64 << 20) /* of address space, which takes no memory until it is used */

void heap_prefer_huge_pages(void)
{
    static char *advised_end;
    char *end = sbrk(0);

    if (!advised_end) {
        mallopt(M_TOP_PAD, GROWTH_STEP);
        /* That stops malloc from raising this by itself. */
        mallopt(M_MMAP_THRESHOLD, HUGE_PAGE);
    } else if (end > advised_end) {
        char *start = advised_end - (uintptr_t)advised_end % getpagesize();

        madvise(start, end - start, MADV_HUGEPAGE);
    }
    advised_end = end;
}
