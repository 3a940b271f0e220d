#include "base/workers.h"

#include "base/log.h"
#include "base/xalloc.h"

#include <event2/event.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/queue.h>

struct task {
    STAILQ_ENTRY(task) link;
    void (*work)(void *arg);
    void (*done)(void *arg);
    void *arg;
};
STAILQ_HEAD(tasks, task);

struct workers {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct tasks waiting, finished;
    size_t n_unfinished, n_threads, max_threads;
    pthread_t *threads;
    bool stopping;
    int wake_fd;
    struct event *wake;
};

static void *run_thread(void *arg)
{
    struct workers *workers = arg;

    pthread_mutex_lock(&workers->lock);
    while (!workers->stopping || !STAILQ_EMPTY(&workers->waiting)) {
        struct task *task = STAILQ_FIRST(&workers->waiting);

        if (!task) {
            pthread_cond_wait(&workers->changed, &workers->lock);
            continue;
        }
        STAILQ_REMOVE_HEAD(&workers->waiting, link);
        pthread_mutex_unlock(&workers->lock);
        task->work(task->arg);
        pthread_mutex_lock(&workers->lock);
        workers->n_unfinished--;
        STAILQ_INSERT_TAIL(&workers->finished, task, link);
        pthread_mutex_unlock(&workers->lock);
        eventfd_write(workers->wake_fd, 1);
        pthread_mutex_lock(&workers->lock);
    }
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

static void on_finished(int fd, UNUSED short what, void *arg)
{
    struct workers *workers = arg;
    eventfd_t count;

    eventfd_read(fd, &count);
    pthread_mutex_lock(&workers->lock);

    struct task *task = STAILQ_FIRST(&workers->finished);

    STAILQ_INIT(&workers->finished);
    pthread_mutex_unlock(&workers->lock);
    while (task) {
        struct task *next = STAILQ_NEXT(task, link);

        if (task->done)
            task->done(task->arg);
        free(task);
        task = next;
    }
}

struct workers *workers_new(struct event_base *base, size_t max_threads)
{
    struct workers *workers = xmalloc(sizeof(*workers));

    *workers = (struct workers){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .max_threads = max_threads,
        .threads = xcalloc(max_threads, sizeof(pthread_t)),
        .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
    };
    STAILQ_INIT(&workers->waiting);
    STAILQ_INIT(&workers->finished);
    workers->wake = event_new(base, workers->wake_fd, EV_READ | EV_PERSIST, on_finished, workers);
    event_add(workers->wake, NULL);
    return workers;
}

static void add_thread(struct workers *workers)
{
    sigset_t all, before;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);

    int failure = pthread_create(&workers->threads[workers->n_threads], NULL, run_thread, workers);

    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!failure) {
        workers->n_threads++;
        return;
    }
    log_error("cannot start a thread: %s", strerror(failure));
    if (!workers->n_threads)
        abort(); /* nothing would ever do the work */
}

void workers_submit(struct workers *workers, void (*work)(void *arg), void (*done)(void *arg),
                    void *arg)
{
    struct task *task = xmalloc(sizeof(*task));

    *task = (struct task){ .work = work, .done = done, .arg = arg };
    pthread_mutex_lock(&workers->lock);
    STAILQ_INSERT_TAIL(&workers->waiting, task, link);
    if (++workers->n_unfinished > workers->n_threads && workers->n_threads < workers->max_threads)
        add_thread(workers);
    pthread_mutex_unlock(&workers->lock);
    /* After the unlock, or the thread would wake only to wait for the lock. */
    pthread_cond_signal(&workers->changed);
}

void workers_free(struct workers *workers)
{
    pthread_mutex_lock(&workers->lock);
    workers->stopping = true;
    pthread_cond_broadcast(&workers->changed);
    pthread_mutex_unlock(&workers->lock);
    for (size_t i = 0; i < workers->n_threads; i++)
        pthread_join(workers->threads[i], NULL);
    while (!STAILQ_EMPTY(&workers->finished)) {
        struct task *task = STAILQ_FIRST(&workers->finished);

        STAILQ_REMOVE_HEAD(&workers->finished, link);
        free(task);
    }
    event_free(workers->wake);
    close(workers->wake_fd);
    free(workers->threads);
    free(workers);
}
