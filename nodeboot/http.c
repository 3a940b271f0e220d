#include "nodeboot/http.h"

#include "base/clock.h"
#include "base/map.h"
#include "base/xalloc.h"
#include "proto/listener.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <netinet/in.h>

#define MAX_REQUEST_SIZE 4096
#define MAX_PER_ADDRESS 64
#define MAX_SINGLE_WRITE (1 << 20)
#define IDLE_MS 60000

struct http_server {
    struct listeners listeners;
    void (*handler)(struct http_request *request, void *arg);
    void *arg;
    struct map open; /* from an address to its number of connections */
};

struct http_request {
    struct http_server *server;
    struct bufferevent *stream;
    uint32_t peer;
    char *path;
    struct evkeyvalq fields;
};

static void request_free(struct http_request *request)
{
    struct map *open = &request->server->open;

    if (--*(unsigned *)map_get_id(open, request->peer) == 0)
        free(map_remove_id(open, request->peer));
    bufferevent_free(request->stream);
    evhttp_clear_headers(&request->fields);
    free(request->path);
    free(request);
}

static void on_sent(struct bufferevent *stream UNUSED, void *request)
{
    request_free(request);
}

static void on_closed(struct bufferevent *stream UNUSED, short what UNUSED, void *request)
{
    request_free(request);
}

/* Takes over `body`. */
static void respond(struct http_request *request, const char *status, struct evbuffer *body)
{
    struct evbuffer *out = bufferevent_get_output(request->stream);

    evbuffer_add_printf(out, "HTTP/1.1 %s\r\nContent-Length: %zu\r\nConnection: close\r\n\r\n",
                        status, evbuffer_get_length(body));
    evbuffer_add_buffer(out, body);
    evbuffer_free(body);
    bufferevent_setcb(request->stream, NULL, on_sent, on_closed, request);
    bufferevent_enable(request->stream, EV_WRITE);
}

void http_send_text(struct http_request *request, const char *text)
{
    struct evbuffer *body = evbuffer_new();

    evbuffer_add(body, text, strlen(text));
    respond(request, "200 OK", body);
}

void http_send_file(struct http_request *request, struct evbuffer_file_segment *file)
{
    struct evbuffer *body = evbuffer_new();

    evbuffer_set_flags(body, EVBUFFER_FLAG_DRAINS_TO_FD); /* allows sendfile */

    bool found = file && evbuffer_add_file_segment(body, file, 0, -1) == 0;

    respond(request, found ? "200 OK" : "404 Not Found", body);
}

static bool parse_request_line(struct http_request *request, const char *line)
{
    const char *target = line ? starts_with(line, "GET ") : NULL;

    if (!target || *target != '/')
        return false;

    char *query = request->path = xstrndup(target, strcspn(target, " "));

    strsep(&query, "?");
    evhttp_parse_query_str(query ? query : "", &request->fields);
    return true;
}

static void on_readable(struct bufferevent *stream, void *arg)
{
    struct http_request *request = arg;
    struct evbuffer *in = bufferevent_get_input(stream);
    bool whole = evbuffer_search(in, "\r\n\r\n", 4, NULL).pos >= 0;

    if (!whole && evbuffer_get_length(in) < MAX_REQUEST_SIZE)
        return;
    /* Nothing frees the request from here until it is answered. */
    bufferevent_disable(stream, EV_READ | EV_WRITE);

    AUTO_FREE char *line = whole ? evbuffer_readln(in, NULL, EVBUFFER_EOL_CRLF) : NULL;

    if (parse_request_line(request, line))
        request->server->handler(request, request->server->arg);
    else
        respond(request, "400 Bad Request", evbuffer_new());
}

static void on_accept(int fd, const struct sockaddr_in *from, void *arg)
{
    struct http_server *server = arg;
    uint32_t peer = ntohl(from->sin_addr.s_addr);
    unsigned *open = map_get_id(&server->open, peer);
    struct bufferevent *stream = NULL;

    if (!open || *open < MAX_PER_ADDRESS)
        stream = bufferevent_socket_new(server->listeners.base, fd, BEV_OPT_CLOSE_ON_FREE);
    if (!stream) {
        close(fd);
        return;
    }
    if (!open) {
        open = xcalloc(1, sizeof(*open));
        map_put_id(&server->open, peer, open);
    }
    ++*open;

    struct http_request *request = xmalloc(sizeof(*request));

    *request = (struct http_request){ .server = server, .stream = stream, .peer = peer };
    bufferevent_setcb(stream, on_readable, NULL, on_closed, request);
    bufferevent_setwatermark(stream, EV_READ, 0, MAX_REQUEST_SIZE);
    bufferevent_set_max_single_write(stream, MAX_SINGLE_WRITE);
    bufferevent_set_timeouts(stream, TIMEVAL_MS(IDLE_MS), TIMEVAL_MS(IDLE_MS));
    bufferevent_enable(stream, EV_READ);
}

struct http_server *http_server_new(struct event_base *base, uint16_t port,
                                    void (*handler)(struct http_request *request, void *arg),
                                    void *arg)
{
    struct http_server *server = xmalloc(sizeof(*server));

    *server = (struct http_server){
        .listeners = { .base = base, .port = port, .accepted = on_accept, .arg = server },
        .handler = handler,
        .arg = arg,
    };
    return server;
}

int http_server_listen(struct http_server *server, const uint32_t *addresses, size_t count,
                       struct error *err)
{
    return listeners_update(&server->listeners, addresses, count, err);
}

uint32_t http_peer(const struct http_request *request)
{
    return request->peer;
}

const char *http_path(const struct http_request *request)
{
    return request->path;
}

const char *http_field(const struct http_request *request, const char *name)
{
    const char *value = evhttp_find_header(&request->fields, name);

    return value ? value : "";
}
