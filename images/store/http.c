#include "images/store/http.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/xalloc.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#define MAX_REQUEST 2048
#define STALL_MS 20000

struct session {
    const struct store *store;
    int fd;
    char buffer[MAX_REQUEST + 1];
    size_t length;
};

/* Takes the next request's header off the connection. The caller frees it. NULL at the end. */
static char *next_request(struct session *session)
{
    char *end;

    while (!(end = memmem(session->buffer, session->length, "\r\n\r\n", 4))) {
        ssize_t got =
            read(session->fd, session->buffer + session->length, MAX_REQUEST - session->length);

        if (got <= 0)
            return NULL;
        session->length += got;
    }

    char *request = xstrndup(session->buffer, end - session->buffer);

    end += 4;
    session->length -= end - session->buffer;
    memmove(session->buffer, end, session->length);
    return request;
}

static bool send_text(int fd, const char *status, size_t size, const char *body, int flags)
{
    AUTO_FREE char *text =
        xasprintf("HTTP/1.1 %s\r\nContent-Length: %zu\r\n\r\n%s", status, size, body);

    return send(fd, text, strlen(text), flags | MSG_NOSIGNAL) == (ssize_t)strlen(text);
}

static bool refuse(int fd, const char *status, const char *why)
{
    return send_text(fd, status, strlen(why), why, 0);
}

static bool send_chunk(const struct session *session, const struct hash *hash)
{
    struct error err;
    struct stat st;
    AUTO_CLOSE int chunk = store_open_chunk(session->store, hash, &err);

    if (chunk == -ENOENT)
        return refuse(session->fd, "404 Not Found", "it is missing\n");
    if (chunk == -EBADMSG)
        return refuse(session->fd, "500 Internal Server Error", "it is damaged\n");
    if (chunk < 0 || fstat(chunk, &st) < 0)
        return refuse(session->fd, "503 Service Unavailable", "it cannot be opened\n");
    if (!send_text(session->fd, "200 OK", st.st_size, "", MSG_MORE))
        return false;
    for (off_t at = 0; at < st.st_size;) {
        if (sendfile(session->fd, chunk, &at, st.st_size - at) <= 0)
            return false;
    }
    return true;
}

/* Returns whether to keep the connection. */
static bool answer(const struct session *session, const char *request)
{
    const char *rest = starts_with(request, "GET " CHUNK_URL_PREFIX);
    AUTO_FREE char *name = rest ? xstrndup(rest, strcspn(rest, " ")) : NULL;
    struct error err;
    struct hash hash;

    if (!name || hash_parse(name, &hash, &err) < 0) {
        refuse(session->fd, "404 Not Found", "only GET " CHUNK_URL_PREFIX "SHA256 is served\n");
        return false;
    }
    return send_chunk(session, &hash) && strstr(request, " HTTP/1.1") &&
           !strcasestr(request, "\r\nConnection: close");
}

void http_serve_chunks(const struct store *store, int fd)
{
    struct session session = { .store = store, .fd = fd };

    fcntl(fd, F_SETFL, 0);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, TIMEVAL_MS(STALL_MS), sizeof(struct timeval));
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, TIMEVAL_MS(STALL_MS), sizeof(struct timeval));
    for (;;) {
        AUTO_FREE char *request = next_request(&session);

        if (!request || !answer(&session, request))
            return;
    }
}
