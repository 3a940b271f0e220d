#include "nodeboot/bmc/redfish_reply.h"

#include "base/strbuf.h"
#include "base/text.h"
#include "base/xalloc.h"

const char *redfish_reply_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

int redfish_reply_system(const Pb__BmcCall *call, const json_t *systems, char **out,
                         struct error *err)
{
    const json_t *members = json_object_get(systems, "Members");
    const char *wanted = call->system;
    AUTO_STRBUF struct strbuf ids = { 0 };

    for (size_t i = 0; i < json_array_size(members); i++) {
        const char *path = redfish_reply_text(json_array_get(members, i), "@odata.id") ?: "";
        AUTO_FREE char *plain = xstrndup(path, strlen(path) - ends_with(path, "/"));

        if (*wanted ? streq(basename(plain), wanted) : json_array_size(members) == 1) {
            *out = xstrdup(path);
            return 0;
        }
        strbuf_printf(&ids, "%s%s", i ? ", " : "", text_printable(basename(plain)));
    }
    if (!ids.length)
        return error_set(err, ENODEV, "the BMC at %s manages no system", call->host);
    error_set(err, EINVAL, "the BMC at %s manages these systems: %.300s", call->host, ids.data);
    return error_hint(err, "set 'power.system' to the one that is this node");
}

int redfish_reply_state(const Pb__BmcCall *call, const json_t *system, struct error *err)
{
    const char *state = redfish_reply_text(system, "PowerState");

    if (!state)
        return error_set(err, ENODATA, "the BMC at %s does not know the power state", call->host);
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

int redfish_reply_reset(const Pb__BmcCall *call, const json_t *system, bool on,
                        struct redfish_reset *out, struct error *err)
{
    const json_t *reset =
        json_object_get(json_object_get(system, "Actions"), "#ComputerSystem.Reset");
    const json_t *allowed = json_object_get(reset, "ResetType@Redfish.AllowableValues");

    *out = (struct redfish_reset){ redfish_reply_text(reset, "target"), on ? "On" : "ForceOff" };
    if (!out->path)
        return error_set(err, ENOTSUP, "the BMC at %s offers no way to switch the power",
                         call->host);
    if (on && !has_item(allowed, "On") && has_item(allowed, "ForceOn"))
        out->type = "ForceOn";
    /* It is on its way there, and would refuse the order. */
    return !(on && streq(redfish_reply_text(system, "PowerState") ?: "", "PoweringOn"));
}

int redfish_reply_explain(const Pb__BmcCall *call, long status, const char *path,
                          const json_t *answer, struct error *err)
{
    const json_t *error = json_object_get(answer, "error");
    const json_t *first = json_array_get(json_object_get(error, "@Message.ExtendedInfo"), 0);
    const char *message = json_string_value(json_object_get(first, "Message"))
                              ?: json_string_value(json_object_get(first, "MessageId"))
                              ?: json_string_value(json_object_get(error, "message"));
    const char *resolution = json_string_value(json_object_get(first, "Resolution"));
    const char *password = call->password;

    if (status == 401) {
        error_set(err, EACCES, "the BMC at %s refuses the user or the password", call->host);
        return error_hint(err, "correct 'power.user' or 'power.password_file'");
    }
    /* A BMC may quote the request in its complaint. */
    if (*password && (strstr(message ?: "", password) || strstr(resolution ?: "", password)))
        message = resolution = NULL;
    error_set(err, EIO, "the BMC at %s answers %ld to %.100s%s%.250s", call->host, status, path,
              message ? ": " : "", message ?: "");
    error_hint(err, "%s", resolution ?: "");
    text_printable(err->cause);
    text_printable(err->hint);
    return error_result(err);
}
