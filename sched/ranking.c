#include "sched/ranking.h"

#include "base/xalloc.h"
#include "sched/explain.h"
#include "sched/lanes.h"

#include <math.h>

/* Priority points. Nice values count in the same. */
#define TIER_POINTS 1000000.0
#define HIGH_PRIORITY_POINTS 100000
#define FAIR_SHARE_POINTS 10000.0
#define DAY 86400

static double age_points(const struct sched *sched, const struct sched_job *job)
{
    return sched->cluster->scheduler.age_weight * FAIR_SHARE_POINTS *
           MAX(0, sched->now - job->eligible_at) / DAY;
}

static struct candidate rate(struct sched *sched, struct entry *entry)
{
    struct payer *payer = entry->lane->key.member->payer;
    double score = -(double)entry->lane->key.nice;

    ledger_rate(&sched->ledger, payer);
    if (sched->cluster->scheduler.age_weight > 0)
        score += age_points(sched, entry->job);
    return (struct candidate){ .entry = entry,
                               .high_priority = payer->high_priority,
                               .score = score + FAIR_SHARE_POINTS * payer->factor,
                               .strain = payer->strain };
}

static bool goes_before(const struct candidate *a, const struct candidate *b)
{
    if (a->high_priority != b->high_priority)
        return a->high_priority;
    if (a->score != b->score)
        return a->score > b->score;
    /* The factors of very heavy users are too small to tell them apart. */
    if (a->strain != b->strain)
        return a->strain < b->strain;
    if (a->length != b->length)
        return a->length < b->length;
    return treap_before(&a->entry->item, &b->entry->item);
}

void ranking_add(struct sched *sched, struct ranking *ranking, struct entry *entry,
                 bool shorter_first)
{
    if (!entry)
        return;
    struct candidate candidate = rate(sched, entry);
    size_t at = ranking->count++;

    if (at == ranking->capacity) {
        ranking->capacity = MAX(16, 2 * at);
        ranking->items = xreallocarray(ranking->items, ranking->capacity, sizeof(candidate));
    }
    candidate.length = shorter_first ? entry_limit(entry) : 0;
    for (; at > 0 && goes_before(&candidate, &ranking->items[(at - 1) / 2]); at = (at - 1) / 2)
        ranking->items[at] = ranking->items[(at - 1) / 2];
    ranking->items[at] = candidate;
}

struct entry *ranking_take(struct ranking *ranking)
{
    if (ranking->count == 0)
        return NULL;
    struct candidate *items = ranking->items, last = items[--ranking->count];
    struct entry *first = items[0].entry;
    size_t at = 0;

    for (size_t child; (child = 2 * at + 1) < ranking->count; at = child) {
        child += child + 1 < ranking->count && goes_before(&items[child + 1], &items[child]);
        if (!goes_before(&items[child], &last))
            break;
        items[at] = items[child];
    }
    items[at] = last;
    return first;
}

void ranking_free(struct ranking *ranking)
{
    free(ranking->items);
}

struct entry *ranking_first_of(struct sched *sched, const struct lane *lane)
{
    if (!lane->entries)
        return NULL;
    return entry_of(treap_first_within(lane->entries, lane_allowance(sched, lane).longest));
}

struct entry *ranking_first_in_line(struct sched *sched, const struct queue *queue)
{
    AUTO_RANKING struct ranking ranking = { 0 };
    const struct lane *lane;

    LIST_FOREACH (lane, &queue->lanes, link)
        ranking_add(sched, &ranking, ranking_first_of(sched, lane), false);
    return ranking_take(&ranking);
}

static uint32_t whole_points(double points)
{
    return (uint32_t)fmin(fmax(round(points), 0), UINT32_MAX - 2);
}

void sched_priority(struct sched *sched, const struct sched_job *job, int64_t now,
                    struct sched_priority *priority)
{
    const struct lane_key *key = &job->entries[0].lane->key;
    struct payer *payer = key->member->payer;
    unsigned tier = 0;

    sched_catch_up(sched, now);
    ledger_rate(&sched->ledger, payer);
    for (size_t i = 0; i < job->n_entries; i++) {
        const struct partition *partition = entry_shape(&job->entries[i])->queue->partition;

        tier = MAX(tier, partition ? partition->config->tier : 0);
    }
    *priority = (struct sched_priority){
        .partition = whole_points(TIER_POINTS * tier),
        .high_priority = payer->high_priority ? HIGH_PRIORITY_POINTS : 0,
        .fair_share = whole_points(FAIR_SHARE_POINTS * payer->factor),
        .age = whole_points(age_points(sched, job)),
        .nice = key->nice,
        .fair_share_factor = payer->factor,
    };
    double sum = (double)priority->partition + priority->high_priority + priority->fair_share +
                 priority->age - key->nice;

    priority->total = whole_points(fmax(sum, 1));
}
