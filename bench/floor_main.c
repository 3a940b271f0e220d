/* The /init of the bare PXE floor: it says that it runs, and no more. */
#include <stdio.h>
#include <unistd.h>

int main(void)
{
    dprintf(STDOUT_FILENO, "the floor is reached\n");
    for (;;)
        pause();
}
