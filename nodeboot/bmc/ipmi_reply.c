#include "nodeboot/bmc/ipmi_reply.h"

#include "base/text.h"

/* What ipmitool says, and what that means. */
static const struct {
    const char *said;
    int code;
    const char *cause, *hint;
} complaints[] = {
    { "HMAC is invalid", EACCES, "refuses the password", "correct 'power.password_file'" },
    { "unauthorized name", EACCES, "does not know the user", "correct 'power.user'" },
    { "unauthorized role", EACCES, "gives the user too few rights",
      "make it an administrator there" },
    { "Privilege Level to", EACCES, "gives the user too few rights",
      "make it an administrator there" },
    { "insufficient resources", EBUSY, "has no session free", "try again in a minute" },
    { "Address lookup", EHOSTUNREACH, "has a name that does not resolve",
      "correct 'power.address'" },
    { "Get Auth Capabilities error", EHOSTUNREACH, "does not answer",
      "check 'power.address', its cable, and that IPMI over LAN is enabled" },
    { "Unable to establish", ENOTSUP, "opens no session",
      "set 'power.cipher' to a suite that it has enabled" },
};

int ipmi_reply_explain(const char *host, char *output, struct error *err)
{
    for (size_t i = 0; i < ARRAY_SIZE(complaints); i++) {
        if (strstr(output, complaints[i].said)) {
            error_set(err, complaints[i].code, "the BMC at %s %s", host, complaints[i].cause);
            return error_hint(err, "%s", complaints[i].hint);
        }
    }
    output = text_trim(output);

    char *last = strrchr(output, '\n');

    error_set(err, EIO, "the BMC at %s says: %.300s", host, last ? last + 1 : output);
    text_printable(err->cause); /* after the cut, which may be in a character */
    return error_result(err);
}

int ipmi_reply_state(const char *host, char *output, struct error *err)
{
    if (strstr(output, "Chassis Power is on"))
        return BMC_ON;
    return strstr(output, "Chassis Power is off") ? BMC_OFF : ipmi_reply_explain(host, output, err);
}
