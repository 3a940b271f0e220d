#include "rdma/topology/report.h"

#include "base/xalloc.h"
#include "rdma/rate.h"
#include "rdma/topology/faults.h"

#include <inttypes.h>

static json_t *guid_json(uint64_t guid)
{
    return guid ? json_sprintf("0x%016" PRIx64, guid) : json_null();
}

static json_t *name_json(const Pb__IbDevice *device)
{
    AUTO_FREE char *name = subnet_device_name(device);

    return json_text(name);
}

static json_t *number_or_null(unsigned number)
{
    return number ? json_integer(number) : json_null();
}

static json_t *port_json(const struct subnet *subnet, const Pb__IbPort *port)
{
    json_t *errors = json_object();

    for (size_t i = 0; i < port->n_errors; i++)
        json_object_set_new(errors, port->errors[i]->name,
                            json_integer((json_int_t)port->errors[i]->value));
    return json_pack("{so so si so so}", "guid", guid_json(port->device), "name",
                     name_json(subnet_device(subnet, port->device)), "port", (int)port->number,
                     "port_guid", guid_json(port->guid), "errors", errors);
}

static json_t *link_json(const struct subnet *subnet, const Pb__IbLink *link)
{
    AUTO_STRLIST struct strlist faults = { 0 };
    double gbps = ib_rate_gbps(link->width, link->speed);

    subnet_link_faults(subnet, link, &faults);
    return json_pack("{so so so so so sb so}", "a", port_json(subnet, link->a), "b",
                     port_json(subnet, link->b), "width", number_or_null(link->width), "speed",
                     json_text_or_null(link->speed), "gbps",
                     gbps > 0 ? json_real(gbps) : json_null(), "slow", link->usual_width != 0,
                     "faults", json_text_array(faults.items, faults.count));
}

static json_t *device_json(const Pb__IbDevice *device)
{
    return json_pack("{so so so so so}", "guid", guid_json(device->guid), "name", name_json(device),
                     "description", json_text(device->description), "ports",
                     number_or_null(device->ports), "lid", number_or_null(device->lid));
}

json_t *subnet_to_json(const struct subnet *subnet)
{
    const Pb__IbSubnet *all = subnet->all;
    json_t *out = json_pack("{so s[] s[] s[] s[] s[]}", "scanned_at",
                            all->scanned_at ? json_integer(all->scanned_at) : json_null(),
                            "switches", "adapters", "routers", "links", "dead_links");

    for (size_t i = 0; i < all->n_devices; i++) {
        const Pb__IbDevice *device = all->devices[i];
        const char *key = device->kind == PB__IB_DEVICE__KIND__SWITCH   ? "switches"
                          : device->kind == PB__IB_DEVICE__KIND__ROUTER ? "routers"
                                                                        : "adapters";

        json_array_append_new(json_object_get(out, key), device_json(device));
    }
    for (size_t i = 0; i < all->n_links; i++) {
        const Pb__IbLink *link = all->links[i];

        json_array_append_new(json_object_get(out, link->dead ? "dead_links" : "links"),
                              link_json(subnet, link));
    }
    return out;
}
