/* Redfish's ComputerSystem, found by following the service's own links. */
#include "base/strbuf.h"
#include "base/text.h"
#include "base/xalloc.h"
#include "nodeboot/bmc/https.h"

#define SERVICE_ROOT "/redfish/v1/"

struct redfish {
    struct https *https;
    char *path;     /* of the system */
    json_t *system; /* as it was last read */
};

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static int choose_system(struct bmc *bmc, const json_t *members, struct error *err)
{
    const char *wanted = bmc->call->system;
    AUTO_STRBUF struct strbuf ids = { 0 };

    for (size_t i = 0; i < json_array_size(members); i++) {
        const char *path = text_at(json_array_get(members, i), "@odata.id") ?: "";
        AUTO_FREE char *plain = xstrndup(path, strlen(path) - ends_with(path, "/"));

        if (*wanted ? streq(basename(plain), wanted) : json_array_size(members) == 1) {
            bmc->redfish->path = xstrdup(path);
            return 0;
        }
        strbuf_printf(&ids, "%s%s", i ? ", " : "", text_printable(basename(plain)));
    }
    if (!ids.length)
        return error_set(err, ENODEV, "the BMC at %s manages no system", bmc->call->host);
    error_set(err, EINVAL, "the BMC at %s manages these systems: %.300s", bmc->call->host,
              ids.data);
    return error_hint(err, "set 'power.system' to the one that is this node");
}

static int find_system(struct bmc *bmc, struct error *err)
{
    json_auto_t *root = NULL, *systems = NULL;

    bmc->redfish = xcalloc(1, sizeof(*bmc->redfish));
    bmc->redfish->https = https_new(bmc->call);
    if (https_request(bmc->redfish->https, "GET", SERVICE_ROOT, NULL, &root, err) < 0 ||
        https_request(bmc->redfish->https, "GET",
                      text_at(json_object_get(root, "Systems"), "@odata.id"), NULL, &systems,
                      err) < 0)
        return error_result(err);
    return choose_system(bmc, json_object_get(systems, "Members"), err);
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

    const char *state = text_at(bmc->redfish->system, "PowerState");

    if (!state)
        return error_set(err, ENODATA, "the BMC at %s does not know the power state",
                         bmc->call->host);
    if (streq(state, "Off"))
        return BMC_OFF;
    return streq(state, "On") ? BMC_ON : BMC_CHANGING;
}

static bool has_item(const json_t *list, const char *wanted)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (streq(json_string_value(json_array_get(list, i)) ?: "", wanted))
            return true;
    }
    return false;
}

static int set_power(struct bmc *bmc, bool on, struct error *err)
{
    const json_t *reset =
        json_object_get(json_object_get(bmc->redfish->system, "Actions"), "#ComputerSystem.Reset");
    const json_t *allowed = json_object_get(reset, "ResetType@Redfish.AllowableValues");
    const char *type = on ? "On" : "ForceOff";

    if (!text_at(reset, "target"))
        return error_set(err, ENOTSUP, "the BMC at %s offers no way to switch the power",
                         bmc->call->host);
    if (on && !has_item(allowed, "On") && has_item(allowed, "ForceOn"))
        type = "ForceOn";
    /* It is on its way there, and would refuse the order. */
    if (on && streq(text_at(bmc->redfish->system, "PowerState"), "PoweringOn"))
        return 0;

    json_auto_t *body = json_pack("{s:s}", "ResetType", type);

    return https_request(bmc->redfish->https, "POST", text_at(reset, "target"), body, NULL, err);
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
        text_at(json_object_get(bmc->redfish->system, "Boot"), "BootSourceOverrideMode"))
        json_object_set_new(boot, "BootSourceOverrideMode", json_string("UEFI"));
    if (https_request(bmc->redfish->https, "PATCH", bmc->redfish->path, body, NULL, err) < 0)
        return error_prefix(err, "cannot set the boot device");
    return 0;
}

const struct bmc_protocol redfish_protocol = { get_state, set_power, set_boot_device };
