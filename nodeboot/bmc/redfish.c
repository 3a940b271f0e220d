/* Redfish's ComputerSystem, found by following the service's own links. */
#include "base/xalloc.h"
#include "nodeboot/bmc/https.h"
#include "nodeboot/bmc/redfish_reply.h"

#define SERVICE_ROOT "/redfish/v1/"

struct redfish {
    struct https *https;
    char *path;     /* of the system */
    json_t *system; /* as it was last read */
};

static int find_system(struct bmc *bmc, struct error *err)
{
    json_auto_t *root = NULL, *systems = NULL;

    bmc->redfish = xcalloc(1, sizeof(*bmc->redfish));
    bmc->redfish->https = https_new(bmc->call);
    if (https_request(bmc->redfish->https, "GET", SERVICE_ROOT, NULL, &root, err) < 0 ||
        https_request(bmc->redfish->https, "GET",
                      redfish_reply_text(json_object_get(root, "Systems"), "@odata.id"), NULL,
                      &systems, err) < 0)
        return error_result(err);
    return redfish_reply_system(bmc->call, systems, &bmc->redfish->path, err);
}

static int read_system(struct bmc *bmc, struct error *err)
{
    json_t *system = NULL;

    if ((!bmc->redfish && find_system(bmc, err) < 0) ||
        https_request(bmc->redfish->https, "GET", bmc->redfish->path, NULL, &system, err) < 0)
        return error_result(err);
    json_decref(bmc->redfish->system);
    bmc->redfish->system = system;
    return 0;
}

static int get_state(struct bmc *bmc, struct error *err)
{
    if (read_system(bmc, err) < 0)
        return error_result(err);
    return redfish_reply_state(bmc->call, bmc->redfish->system, err);
}

static int set_power(struct bmc *bmc, bool on, struct error *err)
{
    struct redfish_reset reset = { 0 };
    int needed = redfish_reply_reset(bmc->call, bmc->redfish->system, on, &reset, err);

    if (needed <= 0)
        return needed;

    json_auto_t *body = json_pack("{s:s}", "ResetType", reset.type);

    return https_request(bmc->redfish->https, "POST", reset.path, body, NULL, err);
}

static int set_boot_device(struct bmc *bmc, struct error *err)
{
    const Pb__BmcCall *call = bmc->call;
    const char *target = streq(call->boot_device, "pxe")    ? "Pxe"
                         : streq(call->boot_device, "disk") ? "Hdd"
                                                            : "BiosSetup";
    json_t *boot = json_pack("{s:s, s:s}", "BootSourceOverrideTarget", target,
                             "BootSourceOverrideEnabled", call->persistent ? "Continuous" : "Once");
    json_auto_t *body = json_pack("{s:o}", "Boot", boot);

    if (call->uefi &&
        redfish_reply_text(json_object_get(bmc->redfish->system, "Boot"), "BootSourceOverrideMode"))
        json_object_set_new(boot, "BootSourceOverrideMode", json_string("UEFI"));
    if (https_request(bmc->redfish->https, "PATCH", bmc->redfish->path, body, NULL, err) < 0)
        return error_prefix(err, "cannot set the boot device");
    return 0;
}

const struct bmc_protocol redfish_protocol = { get_state, set_power, set_boot_device };
