#include "rdma/topology/faults.h"

#include "base/xalloc.h"
#include "rdma/rate.h"

#include <inttypes.h>

#define WHOLE_SUBNET 0 /* in place of a switch's GUID */

/* Links of one kind, counted by their rate. */
struct peers {
    struct tally {
        const Pb__IbLink *sample;
        size_t count;
    } * tallies;
    size_t n_tallies, count;
};

static void copy_device(struct subnet *subnet, const Pb__IbDevice *device)
{
    subnet_add_device(subnet, device->guid, device->kind, device->description);
}

void subnet_mark_dead(struct subnet *subnet, const struct subnet *before)
{
    struct map present = { 0 };

    for (size_t i = 0; i < subnet->all->n_devices; i++)
        map_put_id(&present, subnet->all->devices[i]->guid, subnet);
    for (size_t i = 0; i < before->all->n_links; i++) {
        const Pb__IbLink *old = before->all->links[i];

        /* With neither end in sight it is of another subnet, or behind a link that is reported. */
        if (subnet_link_at(subnet, old->a) || subnet_link_at(subnet, old->b) ||
            !(map_get_id(&present, old->a->device) || map_get_id(&present, old->b->device)))
            continue;
        copy_device(subnet, subnet_device(before, old->a->device));
        copy_device(subnet, subnet_device(before, old->b->device));
        subnet_add_link(subnet, old->a, old->b, old->width, old->speed)->dead = true;
    }
    map_free(&present, NULL);
}

static double gbps(const Pb__IbLink *link)
{
    return ib_rate_gbps(link->width, link->speed);
}

static struct peers *peers_of(struct map *groups, uint64_t device, bool between_switches)
{
    const uint64_t key[] = { device, between_switches };
    struct peers *peers = map_get_bytes(groups, key, sizeof(key));

    if (!peers) {
        peers = xcalloc(1, sizeof(*peers));
        map_put_bytes(groups, key, sizeof(key), peers);
    }
    return peers;
}

static void free_peers(void *peers)
{
    free(((struct peers *)peers)->tallies);
    free(peers);
}

static void count_link(struct peers *peers, const Pb__IbLink *link)
{
    peers->count++;
    for (size_t i = 0; i < peers->n_tallies; i++) {
        const Pb__IbLink *sample = peers->tallies[i].sample;

        if (sample->width == link->width && streq(sample->speed, link->speed)) {
            peers->tallies[i].count++;
            return;
        }
    }
    *ARRAY_PUSH(peers->tallies, peers->n_tallies) = (struct tally){ link, 1 };
}

/* The commonest rate, and of equally common ones the best. NULL for a link with no peers. */
static const Pb__IbLink *usual_of(const struct peers *peers)
{
    struct tally best = { 0 };

    for (size_t i = 0; peers->count > 1 && i < peers->n_tallies; i++) {
        struct tally tally = peers->tallies[i];

        if (!best.sample || tally.count > best.count ||
            (tally.count == best.count && gbps(tally.sample) > gbps(best.sample)))
            best = tally;
    }
    return best.sample;
}

/* A link between two generations of switches can be no faster than the older one. */
static const Pb__IbLink *usual_for(struct map *groups, const Pb__IbLink *link, bool trunk)
{
    const Pb__IbLink *a = usual_of(peers_of(groups, link->a->device, trunk));
    const Pb__IbLink *b = trunk ? usual_of(peers_of(groups, link->b->device, trunk)) : NULL;

    if (a && b)
        return gbps(a) < gbps(b) ? a : b;
    return a ? a : b ? b : usual_of(peers_of(groups, WHOLE_SUBNET, trunk));
}

static bool is_judged(const Pb__IbLink *link)
{
    return !link->dead && gbps(link) > 0;
}

void subnet_mark_slow(struct subnet *subnet)
{
    const Pb__IbSubnet *all = subnet->all;
    struct map groups = { 0 };

    for (size_t i = 0; i < all->n_links; i++) {
        const Pb__IbLink *link = all->links[i];
        bool trunk = subnet_is_switch(subnet, link->b);

        if (!is_judged(link))
            continue;
        count_link(peers_of(&groups, WHOLE_SUBNET, trunk), link);
        count_link(peers_of(&groups, link->a->device, trunk), link);
        if (trunk)
            count_link(peers_of(&groups, link->b->device, trunk), link);
    }
    for (size_t i = 0; i < all->n_links; i++) {
        Pb__IbLink *link = all->links[i];
        const Pb__IbLink *usual = usual_for(&groups, link, subnet_is_switch(subnet, link->b));

        if (is_judged(link) && usual && gbps(link) < gbps(usual)) {
            link->usual_width = usual->width;
            link->usual_speed = xstrdup(usual->speed);
        }
    }
    map_free(&groups, free_peers);
}

static void port_faults(const struct subnet *subnet, const Pb__IbPort *port, struct strlist *faults)
{
    for (size_t i = 0; i < port->n_errors; i++) {
        AUTO_FREE char *name = subnet_port_name(subnet, port);

        strlist_addf(faults, "%s is %" PRIu64 " at %s", port->errors[i]->name,
                     port->errors[i]->value, name);
    }
}

void subnet_link_faults(const struct subnet *subnet, const Pb__IbLink *link, struct strlist *faults)
{
    if (link->dead)
        strlist_add(faults, "it is down");
    if (link->usual_width)
        strlist_addf(faults, "it runs at %ux %s (%.4g Gbit/s), and its peers at %ux %s",
                     link->width, link->speed, gbps(link), link->usual_width, link->usual_speed);
    port_faults(subnet, link->a, faults);
    port_faults(subnet, link->b, faults);
}
