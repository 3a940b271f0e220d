#include "head/jobs/mailer.h"

#include "base/children.h"
#include "base/fs.h"
#include "base/log.h"
#include "base/spawn.h"

#include <event2/event.h>
#include <signal.h>
#include <sys/mman.h>

#define MAX_RUNNING 4
#define MAX_WAITING 10000
#define PATIENCE_MS 60000

struct letter {
    struct mailer *mailer;
    struct strlist argv;
    char *text;
    pid_t pid;
    struct event *deadline;
    STAILQ_ENTRY(letter) link;
};

struct mailer {
    struct event_base *base;
    STAILQ_HEAD(, letter) ready;
    size_t letters, running;
};

static void send_ready(struct mailer *mailer);

static void free_letter(struct letter *letter)
{
    letter->mailer->letters--;
    strlist_free(&letter->argv);
    free(letter->text);
    free(letter);
}

static void on_exit_of_command(int wait_status, void *arg)
{
    struct letter *letter = arg;
    struct mailer *mailer = letter->mailer;

    if (wait_status != 0)
        log_warning("mail to %s failed: %s ended with status %d",
                    letter->argv.items[letter->argv.count - 1], letter->argv.items[0],
                    spawn_exit_code(wait_status));
    event_free(letter->deadline);
    free_letter(letter);
    mailer->running--;
    send_ready(mailer);
}

static void on_deadline(UNUSED evutil_socket_t fd, UNUSED short what, void *arg)
{
    kill(-((struct letter *)arg)->pid, SIGKILL);
}

static pid_t start_command(const struct letter *letter, struct error *err)
{
    /* A file, so that a command that does not read cannot block the writer. */
    AUTO_CLOSE int input = memfd_create("mail", MFD_CLOEXEC);
    const struct spawn spawn = {
        .argv = (const char *const *)letter->argv.items,
        .fds = (const int[]){ input, -1 },
        .n_fds = 2,
        .cwd = "/",
        .new_session = true,
    };

    if (input < 0 || fs_write_all(input, letter->text, strlen(letter->text)) < 0 ||
        lseek(input, 0, SEEK_SET) < 0)
        return error_set(err, errno, "cannot hold the text: %m");
    return spawn_start(&spawn, err);
}

static void send_ready(struct mailer *mailer)
{
    while (mailer->running < MAX_RUNNING && !STAILQ_EMPTY(&mailer->ready)) {
        struct letter *letter = STAILQ_FIRST(&mailer->ready);
        struct error err;

        STAILQ_REMOVE_HEAD(&mailer->ready, link);
        letter->pid = start_command(letter, &err);
        if (letter->pid < 0) {
            log_warning("scheduler.mail_command: %s", err.cause);
            free_letter(letter);
            continue;
        }
        mailer->running++;
        letter->deadline = evtimer_new(mailer->base, on_deadline, letter);
        evtimer_add(letter->deadline, TIMEVAL_MS(PATIENCE_MS));
        children_watch(mailer->base, letter->pid, on_exit_of_command, letter);
    }
}

static void on_commit(void *arg)
{
    struct letter *letter = arg;

    STAILQ_INSERT_TAIL(&letter->mailer->ready, letter, link);
    send_ready(letter->mailer);
}

void mailer_send(struct jobs *jobs, const struct strlist *addresses, const char *subject,
                 const char *text)
{
    const struct strlist *command = &jobs->cluster->scheduler.mail_command;

    if (command->count == 0)
        return;
    if (!jobs->mailer) {
        jobs->mailer = xcalloc(1, sizeof(*jobs->mailer));
        jobs->mailer->base = jobs->head->base;
        STAILQ_INIT(&jobs->mailer->ready);
    }
    if (jobs->mailer->letters >= MAX_WAITING) {
        log_warning("%d mails wait for scheduler.mail_command; dropping '%s'", MAX_WAITING,
                    subject);
        return;
    }

    struct letter *letter = xmalloc(sizeof(*letter));
    *letter = (struct letter){ .mailer = jobs->mailer, .text = xstrdup(text) };
    strlist_add_vector(&letter->argv, (const char *const *)command->items);
    STRLIST_ADD(&letter->argv, "-s", subject);
    strlist_add_vector(&letter->argv, (const char *const *)addresses->items);
    jobs->mailer->letters++;
    db_after_commit(jobs->db, on_commit, letter);
}
