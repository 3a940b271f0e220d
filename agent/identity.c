#include "agent/identity.h"

#include "base/error.h"
#include "base/fs.h"
#include "base/site.h"
#include "base/strbuf.h"

#include <uuid/uuid.h>

#define BOOT_ID_FILE SITE_AGENT_DIR "/boot-id"
#define KEY_FILE SITE_AGENT_DIR "/key.der"
#define CERTIFICATE_FILE SITE_AGENT_DIR "/certificate.der"
#define MAX_DER_SIZE 16384

int boot_id_load(struct agent *agent, struct error *err)
{
    AUTO_FREE char *known =
        fs_read_line(agent->owns_machine ? "/proc/sys/kernel/random/boot_id" : BOOT_ID_FILE);
    uuid_t id;

    if (!known || uuid_parse(known, id) < 0)
        uuid_generate_random(id);
    uuid_unparse_lower(id, agent->boot_id);
    return fs_replace(BOOT_ID_FILE, agent->boot_id, strlen(agent->boot_id), 0600, false, err);
}

int node_identity_load(struct identity *identity, struct error *err)
{
    AUTO_STRBUF struct strbuf key = { 0 };
    AUTO_STRBUF struct strbuf certificate = { 0 };

    if (!fs_exists(KEY_FILE)) {
        if (identity_make_key(identity, err) < 0)
            return error_result(err);
        identity_write_private_key(identity, &key);
        return fs_replace(KEY_FILE, key.data, key.length, 0600, false, err);
    }
    if (fs_read(KEY_FILE, MAX_DER_SIZE, &key, err) < 0 ||
        identity_read_private_key(identity, key.data, key.length, err) < 0)
        return error_prefix(err, KEY_FILE);
    if (!fs_exists(CERTIFICATE_FILE))
        return 0;
    if (fs_read(CERTIFICATE_FILE, MAX_DER_SIZE, &certificate, err) < 0)
        return error_result(err);
    return identity_read_certificate(identity, certificate.data, certificate.length, err);
}

int node_identity_certified(struct identity *identity, const void *der, size_t size,
                            struct error *err)
{
    if (identity_read_certificate(identity, der, size, err) < 0)
        return error_result(err);
    return fs_replace(CERTIFICATE_FILE, der, size, 0600, false, err);
}
