#include "launch/binding.h"

#include "base/error.h"
#include "base/strlist.h"
#include "base/units.h"
#include "base/xalloc.h"

#include <ctype.h>
#include <strings.h>

#define MAX_REPEAT 65536

enum bind_kind {
    BIND_AUTO,
    BIND_NONE,
    BIND_CORES,
    BIND_THREADS,
    BIND_SOCKETS,
    BIND_NUMA,
    BIND_NUMA_BY_RANK,
    /* These take a list. */
    BIND_CPU_LIST,
    BIND_NUMA_LIST,
};

static const struct bind_word {
    const char *name;
    enum bind_kind kind;
    bool masks; /* its list holds masks, and not numbers */
} bind_words[] = {
    { "none", BIND_NONE, false },          { "no", BIND_NONE, false },
    { "rank", BIND_CORES, false },         { "cores", BIND_CORES, false },
    { "core", BIND_CORES, false },         { "threads", BIND_THREADS, false },
    { "thread", BIND_THREADS, false },     { "sockets", BIND_SOCKETS, false },
    { "socket", BIND_SOCKETS, false },     { "ldoms", BIND_NUMA, false },
    { "ldom", BIND_NUMA, false },          { "rank_ldom", BIND_NUMA_BY_RANK, false },
    { "map_cpu", BIND_CPU_LIST, false },   { "mask_cpu", BIND_CPU_LIST, true },
    { "map_ldom", BIND_NUMA_LIST, false }, { "mask_ldom", BIND_NUMA_LIST, true },
};

static const struct {
    const char *name;
    bool one_thread;
} hints[] = {
    { "", false },
    { "multithread", false },
    { "nomultithread", true },
    { "compute_bound", true },
    { "memory_bound", true },
};

struct list_item {
    struct cpus set;
    size_t repeat;
};

struct policy {
    enum bind_kind kind;
    bool masks, verbose;
    bool one_thread; /* of each core */
    struct list_item *items;
    size_t n_items, total_repeat;
};

static void policy_free(struct policy *policy)
{
    free(policy->items);
}

static int parse_number(const char *text, struct cpus *set, struct error *err)
{
    char *end;
    unsigned long number = strtoul(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);

    if (!isdigit((unsigned char)text[0]) || *end || number >= CPUS_MAX)
        return error_set(err, EINVAL, "'%s' is not a number below %d", text, CPUS_MAX);
    cpus_add(set, number);
    return 0;
}

static int parse_item(char *text, struct policy *policy, struct error *err)
{
    struct list_item *item = ARRAY_PUSH(policy->items, policy->n_items);
    char *star = strchr(text, '*');
    uint64_t repeat = 1;

    if (star) {
        *star = '\0';
        if (units_parse_uint(star + 1, 1, MAX_REPEAT, &repeat, err) < 0)
            return error_result(err);
    }
    item->repeat = repeat;
    policy->total_repeat += repeat;
    return (policy->masks ? cpus_parse_mask : parse_number)(text, &item->set, err);
}

static const struct bind_word *find_word(const char *text, size_t length)
{
    for (size_t i = 0; i < ARRAY_SIZE(bind_words); i++) {
        if (strlen(bind_words[i].name) == length && !strncasecmp(text, bind_words[i].name, length))
            return &bind_words[i];
    }
    return NULL;
}

static int parse_word(char *text, struct policy *policy, struct error *err)
{
    size_t length = strcspn(text, ":=");
    const struct bind_word *word = find_word(text, length);
    bool verbose = !strcasecmp(text, "v") || !strcasecmp(text, "verbose");

    if (verbose || !strcasecmp(text, "q") || !strcasecmp(text, "quiet")) {
        policy->verbose = verbose;
        return 0;
    }
    if (!word && policy->kind >= BIND_CPU_LIST)
        return parse_item(text, policy, err);
    if (!word) {
        error_set(err, EINVAL, "'%s' is not a kind of binding", text);
        return error_hint(err, "use none, cores, threads, sockets, ldoms, rank, rank_ldom, "
                               "map_cpu:LIST, mask_cpu:LIST, map_ldom:LIST or mask_ldom:LIST");
    }
    if ((word->kind >= BIND_CPU_LIST) != (text[length] != '\0'))
        return error_set(err, EINVAL, "%s takes %s", word->name,
                         text[length] ? "no list" : "a list, after a colon");
    if (policy->n_items)
        return error_set(err, EINVAL, "%s cannot follow a list", word->name);
    policy->kind = word->kind;
    policy->masks = word->masks;
    return text[length] ? parse_item(text + length + 1, policy, err) : 0;
}

static int parse_policy(const char *cpu_bind, const char *hint, struct policy *policy,
                        struct error *err)
{
    AUTO_STRLIST struct strlist words = { 0 };

    strlist_split(&words, cpu_bind ? cpu_bind : "", ",");
    for (size_t i = 0; i < words.count; i++) {
        if (parse_word(words.items[i], policy, err) < 0)
            return error_prefix(err, "--cpu-bind");
    }
    for (size_t i = 0; i < ARRAY_SIZE(hints); i++) {
        if (!strcasecmp(hint ? hint : "", hints[i].name)) {
            policy->one_thread = hints[i].one_thread;
            return 0;
        }
    }
    error_set(err, EINVAL, "--hint: '%s' is not a hint", hint);
    return error_hint(err, "use nomultithread, multithread, compute_bound or memory_bound");
}

int binding_check(const char *cpu_bind, const char *hint, struct error *err)
{
    AUTO(policy_free) struct policy policy = { 0 };

    return parse_policy(cpu_bind, hint, &policy, err);
}

static void add_threads(struct cpus *set, const Pb__Topology__Core *core, bool only_first)
{
    for (size_t i = 0; i < core->n_threads && !(only_first && i); i++)
        cpus_add(set, core->threads[i]);
}

int binding_cpus_of(const Pb__Topology *topology, const uint32_t *cores, size_t n_cores,
                    struct cpus *out, struct error *err)
{
    *out = (struct cpus){ 0 };
    if (!n_cores)
        return error_set(err, EINVAL, "no cores were allocated on this node");
    for (size_t i = 0; i < n_cores; i++) {
        if (cores[i] >= topology->n_cores || !topology->cores[cores[i]]->n_threads)
            return error_set(err, ERANGE, "core %u was allocated, but this node has only %zu",
                             cores[i], topology->n_cores);
        add_threads(out, topology->cores[cores[i]], false);
    }
    return 0;
}

/* A step's cores on this node, those of one NUMA node next to each other. */
struct pool {
    const Pb__Topology__Core **cores;
    size_t count;
};

static void pool_free(struct pool *pool)
{
    free(pool->cores);
}

static struct pool pool_new(const Pb__Topology *topology, const struct binding_request *request)
{
    struct pool pool = { xcalloc(request->n_cores, sizeof(*pool.cores)), 0 };
    struct cpus allocated = { 0 };

    for (size_t i = 0; i < request->n_cores; i++)
        cpus_add(&allocated, request->cores[i]);
    for (size_t i = 0; i < topology->n_cores; i++) {
        if (cpus_has(&allocated, i))
            pool.cores[pool.count++] = topology->cores[i];
    }
    return pool;
}

/* Where the NUMA node of core `at` ends. */
static size_t domain_end(const struct pool *pool, size_t at)
{
    size_t end = at + 1;

    while (end < pool->count && pool->cores[end]->numa_node == pool->cores[at]->numa_node)
        end++;
    return end;
}

/* How many tasks can have `share` cores each without crossing from one NUMA node to the next. */
static size_t whole_shares(const struct pool *pool, size_t share)
{
    size_t count = 0;

    for (size_t at = 0; at < pool->count; at = domain_end(pool, at))
        count += (domain_end(pool, at) - at) / share;
    return count;
}

static size_t count_domains(const struct pool *pool)
{
    size_t count = 0;

    for (size_t at = 0; at < pool->count; at = domain_end(pool, at))
        count++;
    return count;
}

/* An even share of the cores, or a smaller one if that keeps every task in one NUMA node. */
static size_t even_share(const struct pool *pool, size_t n_tasks, size_t least)
{
    size_t even = MAX(pool->count / n_tasks, least);

    if (n_tasks < count_domains(pool))
        return even;
    for (size_t share = even; share >= least; share--) {
        if (whole_shares(pool, share) >= n_tasks)
            return share;
    }
    return even;
}

/* Moves to the end the cores that make up no whole share in their NUMA node. */
static void put_remainders_last(struct pool *pool, size_t share)
{
    const Pb__Topology__Core **sorted = xcalloc(pool->count, sizeof(*sorted));
    size_t whole = 0, rest = whole_shares(pool, share) * share;

    for (size_t at = 0; at < pool->count;) {
        size_t end = domain_end(pool, at), cut = end - (end - at) % share;

        for (; at < end; at++)
            sorted[at < cut ? whole++ : rest++] = pool->cores[at];
    }
    free(pool->cores);
    pool->cores = sorted;
}

static void add_neighbours(struct cpus *set, const struct pool *pool,
                           const Pb__Topology__Core *core, const struct policy *policy)
{
    for (size_t i = 0; i < pool->count; i++) {
        const Pb__Topology__Core *other = pool->cores[i];

        if (policy->kind == BIND_SOCKETS ? other->socket == core->socket
                                         : other->numa_node == core->numa_node)
            add_threads(set, other, policy->one_thread);
    }
}

/* Hands the cores out in turn. More tasks than fit start again from the first. */
static void bind_in_turn(struct pool *pool, const struct binding_request *request, size_t task,
                         const struct policy *policy, struct cpus *set)
{
    size_t share = MAX(MIN(request->cpus_per_task, pool->count), 1);

    if (policy->kind != BIND_CORES && policy->kind != BIND_THREADS)
        share = even_share(pool, MAX(request->n_tasks, 1), share);
    put_remainders_last(pool, share);
    for (size_t at = task * share; at < (task + 1) * share; at++) {
        const Pb__Topology__Core *core = pool->cores[at % pool->count];

        if (policy->kind == BIND_SOCKETS || policy->kind == BIND_NUMA)
            add_neighbours(set, pool, core, policy);
        else if (policy->kind == BIND_THREADS && !policy->one_thread)
            cpus_add(set, core->threads[at / pool->count % core->n_threads]);
        else
            add_threads(set, core, policy->one_thread);
    }
}

static void bind_numa_by_rank(const struct pool *pool, size_t task, const struct policy *policy,
                              struct cpus *set)
{
    size_t at = 0;

    for (size_t i = 0; i < task; i++)
        at = domain_end(pool, at) % pool->count;
    add_neighbours(set, pool, pool->cores[at], policy);
}

static void bind_by_list(const struct pool *pool, size_t task, const struct policy *policy,
                         struct cpus *set)
{
    const struct list_item *item = policy->items;

    for (size_t left = task % policy->total_repeat; left >= item->repeat; item++)
        left -= item->repeat;
    for (size_t i = 0; i < pool->count; i++) {
        if (policy->kind == BIND_CPU_LIST)
            add_threads(set, pool->cores[i], false);
        else if (cpus_has(&item->set, pool->cores[i]->numa_node))
            add_threads(set, pool->cores[i], policy->one_thread);
    }
    if (policy->kind == BIND_CPU_LIST)
        cpus_intersect(set, &item->set);
}

int binding_plan(const Pb__Topology *topology, const struct binding_request *request, size_t task,
                 struct binding *out, struct error *err)
{
    AUTO(policy_free) struct policy policy = { 0 };
    AUTO(pool_free) struct pool pool = pool_new(topology, request);
    struct cpus all;

    if (parse_policy(request->cpu_bind, request->hint, &policy, err) < 0 ||
        binding_cpus_of(topology, request->cores, request->n_cores, &all, err) < 0)
        return error_result(err);
    *out = (struct binding){ .bound = policy.kind != BIND_NONE, .verbose = policy.verbose };
    if (!out->bound || !pool.count)
        out->cpus = all;
    else if (policy.total_repeat)
        bind_by_list(&pool, task, &policy, &out->cpus);
    else if (policy.kind == BIND_NUMA_BY_RANK)
        bind_numa_by_rank(&pool, task, &policy, &out->cpus);
    else
        bind_in_turn(&pool, request, task, &policy, &out->cpus);
    if (!cpus_is_empty(&out->cpus))
        return 0;

    AUTO_FREE char *list = cpus_list_text(&all);

    error_set(err, EINVAL, "--cpu-bind=%s leaves this task none of the step's CPUs, which are %s",
              request->cpu_bind, list);
    return error_hint(err, "allocate the whole node with --exclusive, or use --cpu-bind=cores");
}
