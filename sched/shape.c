#include "sched/shape.h"

#include "base/error.h"
#include "base/strbuf.h"
#include "base/xalloc.h"
#include "sched/inventory.h"
#include "sched/place.h"
#include "sched/request.h"

void shape_bind_queue(struct sched *sched, struct queue *queue)
{
    const struct sched_reservation *found = sched_reservation_find(sched, queue->reservation_name);

    queue->partition = inventory_partition(sched, queue->partition_name);
    queue->reservation = found ? CONTAINER_OF(found, const struct reservation, public) : NULL;
}

static void add_text(struct strbuf *key, const char *text)
{
    strbuf_puts(key, text ? text : "");
    strbuf_putc(key, '\0');
}

static void queue_key(struct strbuf *key, const char *partition, const char *reservation)
{
    add_text(key, partition);
    add_text(key, reservation);
}

static void shape_key(struct strbuf *key, const struct sched_request *r)
{
    const uint32_t counts[] = { r->min_nodes,      r->max_nodes,     r->tasks,
                                r->tasks_per_node, r->cpus_per_task, r->min_cpus_per_node,
                                r->gpus,           r->gpus_per_node, r->gpus_per_task,
                                r->cpus_per_gpu,   r->max_switches };
    const uint64_t sizes[] = { r->memory_per_node_mib, r->memory_per_cpu_mib,
                               r->memory_per_gpu_mib };
    const bool flags[] = { r->all_memory, r->exclusive, r->overcommit };

    strbuf_add(key, counts, sizeof(counts));
    strbuf_add(key, sizes, sizeof(sizes));
    strbuf_add(key, flags, sizeof(flags));
    add_text(key, r->constraint);
    add_text(key, r->required_nodes);
    add_text(key, r->excluded_nodes);
    add_text(key, r->gpu_type);
}

static struct queue *get_queue(struct sched *sched, const struct strbuf *key, const char *partition,
                               const char *reservation)
{
    struct queue *queue = map_get_bytes(&sched->queues, key->data, key->length);

    if (!queue) {
        queue = xcalloc(1, sizeof(*queue));
        queue->partition_name = xstrdup(partition);
        queue->reservation_name = xstrdup(reservation ? reservation : "");
        shape_bind_queue(sched, queue);
        map_put_bytes(&sched->queues, key->data, key->length, queue);
    }
    return queue;
}

static const char *copy_text(const char *text)
{
    return is_empty(text) ? NULL : xstrdup(text);
}

static struct shape *new_shape(struct queue *queue, const struct sched_request *request)
{
    struct shape *shape = xcalloc(1, sizeof(*shape));

    shape->queue = queue;
    queue->references++;
    LIST_INSERT_HEAD(&queue->shapes, shape, link);
    shape->request = *request;
    shape->request.user = shape->request.account = shape->request.partitions = NULL;
    shape->request.reservation = queue->reservation_name;
    shape->request.constraint = copy_text(request->constraint);
    shape->request.required_nodes = copy_text(request->required_nodes);
    shape->request.excluded_nodes = copy_text(request->excluded_nodes);
    shape->request.gpu_type = copy_text(request->gpu_type);
    return shape;
}

struct shape *shape_get(struct sched *sched, const struct sched_request *request,
                        const char *partition)
{
    AUTO_STRBUF struct strbuf key = { 0 };

    queue_key(&key, partition, request->reservation);
    struct queue *queue = get_queue(sched, &key, partition, request->reservation);

    shape_key(&key, request);
    struct shape *shape = map_get_bytes(&sched->shapes, key.data, key.length);

    if (!shape) {
        shape = new_shape(queue, request);
        map_put_bytes(&sched->shapes, key.data, key.length, shape);
    }
    shape->references++;
    return shape;
}

void shape_put(struct sched *sched, struct shape *shape)
{
    AUTO_STRBUF struct strbuf key = { 0 };
    struct queue *queue = shape->queue;

    if (--shape->references > 0)
        return;
    LIST_REMOVE(shape, link);
    queue_key(&key, queue->partition_name, queue->reservation_name);
    if (--queue->references == 0) {
        map_remove_bytes(&sched->queues, key.data, key.length);
        free(queue->partition_name);
        free(queue->reservation_name);
        free(queue);
    }
    shape_key(&key, &shape->request);
    map_remove_bytes(&sched->shapes, key.data, key.length);
    free((char *)shape->request.constraint);
    free((char *)shape->request.required_nodes);
    free((char *)shape->request.excluded_nodes);
    free((char *)shape->request.gpu_type);
    free(shape->allowed);
    free(shape->required);
    free(shape->problem);
    free(shape);
}

static enum obstacle examine(struct sched *sched, struct shape *shape, struct error *err)
{
    const struct queue *queue = shape->queue;
    struct search search = { .shape = shape, .room = ROOM_INSTALLED, .fewest = true };

    if (!queue->partition) {
        error_record(err, EINVAL, "there is no partition '%s'", queue->partition_name);
        return OBSTACLE_PARTITION;
    }
    if (*queue->reservation_name && !queue->reservation) {
        error_record(err, EINVAL, "there is no reservation '%s'", queue->reservation_name);
        return OBSTACLE_NO_RESERVATION;
    }
    if (shape->bound_in != sched->settings && request_select_nodes(sched, shape, err) < 0)
        return OBSTACLE_REQUEST;
    shape->bound_in = sched->settings;
    if (request_count(shape, err) < 0)
        return OBSTACLE_REQUEST;
    shape->max_switches = shape->request.max_switches;
    if (shape->max_switches && !place_search(sched, &search))
        shape->max_switches = 0;
    if (!place_search(sched, &search)) {
        request_explain_misfit(sched, shape, err);
        return OBSTACLE_REQUEST;
    }
    shape->ideal = place_footprint(sched, queue->partition);
    search.slowest = true;
    if (place_search(sched, &search))
        shape->ideal.rate = MIN(shape->ideal.rate, place_footprint(sched, queue->partition).rate);
    return OBSTACLE_NONE;
}

enum obstacle shape_check(struct sched *sched, struct shape *shape)
{
    if (shape->sized_in != sched->sizes) {
        struct error err = { 0 };

        shape->sized_in = sched->sizes;
        shape->obstacle = examine(sched, shape, &err);
        free(shape->problem);
        shape->problem = shape->obstacle ? xstrdup(err.cause) : NULL;
    }
    return shape->obstacle;
}

bool shape_is_feasible(struct sched *sched, struct shape *shape)
{
    if (shape->probed_in != sched->availability) {
        /* These times meet only the reservations that have begun and never end. */
        struct search search = { .shape = shape,
                                 .room = ROOM_AVAILABLE,
                                 .start = SCHED_NEVER - 1,
                                 .end = sched->now + 1,
                                 .fewest = true };

        shape->probed_in = sched->availability;
        shape->feasible = place_search(sched, &search);
    }
    return shape->feasible;
}
