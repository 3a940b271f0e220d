#include "head/boot/requests.h"

#include "base/error.h"
#include "base/strbuf.h"
#include "base/xalloc.h"
#include "head/boot/bundles.h"
#include "head/nodes.h"
#include "nodeboot/dhcp.h"
#include "nodeboot/ipxe.h"
#include "proto/http.h"

/* It names the machine by its MAC, as an apply may come while the files are being built. */
struct script_request {
    struct head *head;
    struct http_request *http;
    char mac[MAC_TEXT_SIZE];
};

struct machine {
    struct node *node;
    const struct interface_config *interface;
    bool is_asking; /* it, or the head for it; others may look, but that changes nothing */
};

static int find_machine(const struct script_request *request, struct machine *machine,
                        struct error *err)
{
    const struct node_config *config = cluster_find_mac(request->head->cluster, request->mac);
    uint32_t peer = http_peer(request->http);

    for (size_t i = 0; config && i < config->n_interfaces; i++) {
        const struct interface_config *interface = &config->interfaces[i];

        if (!streq(interface->mac, request->mac) || !dhcp_serves(config, interface))
            continue;
        machine->node = nodes_at(request->head, config->index);
        machine->interface = interface;
        machine->is_asking = peer == interface->address || peer == interface->network->head;
        return 0;
    }
    error_set(err, ENOENT, "no node boots from a card with the MAC '%s'", request->mac);
    return error_hint(err, "give it to a node's interface on a boot network");
}

static void refuse(struct script_request *request, const struct machine *machine,
                   const struct error *failure)
{
    AUTO_FREE char *reason =
        xasprintf("%s%s%s", failure->cause, *failure->hint ? "; " : "", failure->hint);
    AUTO_STRBUF struct strbuf script = { 0 };

    if (machine->is_asking)
        node_note_boot(machine->node, "script", reason);
    ipxe_refusal_script(reason, &script);
    http_send_text(request->http, script.data);
}

static void files_ready(const char *path, const struct error *failure, void *arg)
{
    AUTO_FREE struct script_request *request = arg;
    AUTO_STRBUF struct strbuf script = { 0 };
    struct machine machine = { 0 };
    struct error err;

    if (find_machine(request, &machine, &err) < 0 || failure) {
        refuse(request, &machine, failure ? failure : &err);
        return;
    }
    if (machine.is_asking)
        node_note_boot(machine.node, "script", NULL);
    ipxe_boot_script(machine.node->config, machine.interface, request->head->ca_fingerprint, path,
                     &script);
    http_send_text(request->http, script.data);
}

static int find_image(struct head *head, const struct machine *machine,
                      const struct image_version **image, struct error *err)
{
    *image = catalog_node_version(head, machine->node, machine->is_asking);
    if (*image)
        return catalog_check_bootable(*image, err);
    error_set(err, ENOENT, "the head has no image '%s'", machine->node->config->image);
    return error_hint(err, "make it with 'drover image build' or 'drover image import'");
}

static void answer_start(struct http_request *request)
{
    AUTO_STRBUF struct strbuf script = { 0 };

    ipxe_start_script(&script);
    http_send_text(request, script.data);
}

static void answer_script(struct head *head, struct bundles *bundles, struct http_request *http)
{
    struct script_request request = { head, http, "" };
    const struct image_version *image;
    struct machine machine = { 0 };
    struct error err;

    if (mac_parse(http_field(http, "mac"), request.mac, &err) < 0 ||
        find_machine(&request, &machine, &err) < 0 || find_image(head, &machine, &image, &err) < 0)
        refuse(&request, &machine, &err);
    else
        bundles_get(bundles, image, ipxe_parse_card(http_field(http, "card")), files_ready,
                    xmemdup(&request, sizeof(request)));
}

static void answer_file(struct head *head, const struct bundles *bundles,
                        struct http_request *request)
{
    const struct node_config *config = cluster_find_address(head->cluster, http_peer(request));
    enum bundle_part part;
    struct evbuffer_file_segment *file = bundles_find(bundles, http_path(request), &part);

    if (file && config && part != BUNDLE_DRIVERS)
        node_note_boot(nodes_at(head, config->index),
                       part == BUNDLE_KERNEL ? "kernel" : "initramfs", NULL);
    http_send_file(request, file);
}

void requests_answer(struct head *head, struct bundles *bundles, struct http_request *request)
{
    if (streq(http_path(request), IPXE_START_PATH))
        answer_start(request);
    else if (streq(http_path(request), IPXE_SCRIPT_PATH))
        answer_script(head, bundles, request);
    else
        answer_file(head, bundles, request);
}
