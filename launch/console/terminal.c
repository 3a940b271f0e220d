#include "launch/console/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>

/* SIGTTIN is caught so that a read in the background fails, and does not stop srun. */
static const int caught[] = { SIGINT,  SIGTERM, SIGHUP,   SIGQUIT, SIGUSR1, SIGUSR2,
                              SIGALRM, SIGPIPE, SIGWINCH, SIGTTIN, SIGCONT };

static struct {
    int signals[2];
    struct sigaction actions[ARRAY_SIZE(caught)];
    sigset_t mask;
    bool raw;
    struct termios modes;
} saved = { .signals = { -1, -1 } };

static void on_signal(int number)
{
    int code = errno;
    unsigned char byte = number;
    UNUSED ssize_t written = write(saved.signals[1], &byte, 1);

    errno = code;
}

int terminal_catch_signals(void)
{
    /* No SA_RESTART: a signal must get srun out of a write to a stopped terminal. */
    const struct sigaction action = { .sa_handler = on_signal };
    sigset_t all;

    if (pipe2(saved.signals, O_CLOEXEC | O_NONBLOCK) < 0)
        return -errno;
    sigemptyset(&all);
    for (size_t i = 0; i < ARRAY_SIZE(caught); i++) {
        sigaction(caught[i], NULL, &saved.actions[i]);
        if (caught[i] == SIGHUP && saved.actions[i].sa_handler == SIG_IGN)
            continue; /* nohup */
        sigaction(caught[i], &action, NULL);
        sigaddset(&all, caught[i]);
    }
    sigprocmask(SIG_UNBLOCK, &all, &saved.mask);
    return saved.signals[0];
}

void terminal_make_raw(void)
{
    if (tcgetattr(STDIN_FILENO, &saved.modes) < 0)
        return;

    struct termios raw = saved.modes;

    cfmakeraw(&raw);
    saved.raw = TEMP_FAILURE_RETRY(tcsetattr(STDIN_FILENO, TCSANOW, &raw)) == 0;
}

bool terminal_is_raw(void)
{
    return saved.raw;
}

void terminal_restore(void)
{
    if (saved.raw)
        tcsetattr(STDIN_FILENO, TCSANOW, &saved.modes);
    saved.raw = false;
    if (saved.signals[0] < 0)
        return;
    sigprocmask(SIG_SETMASK, &saved.mask, NULL);
    for (size_t i = 0; i < ARRAY_SIZE(caught); i++)
        sigaction(caught[i], &saved.actions[i], NULL);
    close_fd(&saved.signals[0]);
    close_fd(&saved.signals[1]);
}

Pb__WindowSize terminal_size(void)
{
    Pb__WindowSize size = PB__WINDOW_SIZE__INIT;
    struct winsize window;

    if (ioctl(STDIN_FILENO, TIOCGWINSZ, &window) < 0 &&
        ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) < 0)
        window = (struct winsize){ .ws_row = 24, .ws_col = 80 };
    size.rows = window.ws_row;
    size.columns = window.ws_col;
    return size;
}

bool terminal_in_background(int fd)
{
    pid_t foreground = tcgetpgrp(fd);

    return foreground > 0 && foreground != getpgrp();
}
