/*
 * stopwatch COUNT COMMAND...: runs the command that often, and prints each run's milliseconds.
 * A shell's own fork would be a third of the shortest of the times that this takes.
 */
#include <err.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double now_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

int main(int argc, char **argv)
{
    posix_spawn_file_actions_t files;

    if (argc < 3)
        errx(2, "usage: stopwatch COUNT COMMAND...");
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
        double start_ms = now_ms();
        int status = 0;
        pid_t pid;

        if (posix_spawnp(&pid, argv[2], &files, NULL, argv + 2, environ) != 0 ||
            waitpid(pid, &status, 0) < 0 || status != 0)
            errx(1, "%s failed", argv[2]);
        printf("%.3f\n", now_ms() - start_ms);
    }
    return 0;
}
