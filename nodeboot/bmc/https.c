#include "nodeboot/bmc/https.h"

#include "base/strbuf.h"
#include "base/text.h"
#include "base/units.h"
#include "base/xalloc.h"
#include "nodeboot/bmc/redfish_reply.h"

#include <curl/curl.h>
#include <openssl/pem.h>
#include <openssl/sha.h>

#define CONNECT_S 10L
#define DEADLINE_S 20L
#define MAX_ANSWER (4 * MIB)
#define MAX_TRIES 4
#define MAX_RETRY_AFTER_S 10

struct https {
    const Pb__BmcCall *call;
    CURL *curl;
    char *origin, *etag;
    struct strbuf answer;
    char failure[CURL_ERROR_SIZE];
};

static size_t take_bytes(char *bytes, size_t one UNUSED, size_t size, void *answer)
{
    if (((struct strbuf *)answer)->length + size > MAX_ANSWER)
        return 0;
    strbuf_add(answer, bytes, size);
    return size;
}

static CURL *curl_without_checks(void)
{
    CURL *curl = curl_easy_init();

    if (!curl)
        abort();
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_S);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, DEADLINE_S);
    curl_easy_setopt(curl, CURLOPT_SSL_VERIFYPEER, 0L);
    curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, 0L);
    return curl;
}

struct https *https_new(const Pb__BmcCall *call)
{
    struct https *https = xcalloc(1, sizeof(*https));
    CURL *curl = https->curl = curl_without_checks();
    struct curl_blob ca = { call->ca.data, call->ca.len, CURL_BLOB_COPY };

    https->call = call;
    https->origin = xasprintf("https://%s%s%.0u", call->host, call->port ? ":" : "", call->port);
    if (*call->pin) {
        curl_easy_setopt(curl, CURLOPT_PINNEDPUBLICKEY, call->pin);
    } else if (call->verify) {
        curl_easy_setopt(curl, CURLOPT_SSL_VERIFYPEER, 1L);
        curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, 2L);
    }
    if (call->ca.len) {
        curl_easy_setopt(curl, CURLOPT_CAINFO_BLOB, &ca);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
    curl_easy_setopt(curl, CURLOPT_USERNAME, call->user);
    curl_easy_setopt(curl, CURLOPT_PASSWORD, call->password);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_bytes);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &https->answer);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, https->failure);
    return https;
}

static char *pin_of(const char *pem)
{
    BIO *text = BIO_new_mem_buf(pem, -1);
    X509 *certificate = PEM_read_bio_X509(text, NULL, NULL, NULL);
    uint8_t *key = NULL, hash[SHA256_DIGEST_LENGTH], base64[2 * SHA256_DIGEST_LENGTH];
    int size = certificate ? i2d_X509_PUBKEY(X509_get_X509_PUBKEY(certificate), &key) : 0;

    if (size > 0)
        EVP_EncodeBlock(base64, SHA256(key, size, hash), sizeof(hash));
    OPENSSL_free(key);
    X509_free(certificate);
    BIO_free(text);
    return size > 0 ? xasprintf("sha256//%s", (char *)base64) : NULL;
}

/* Shakes hands again, and sends nothing, to tell the admin which key the BMC has. */
static char *offered_pin(const struct https *https)
{
    CURL *curl = curl_without_checks();
    struct curl_certinfo *chain = NULL;
    char *pin = NULL;

    curl_easy_setopt(curl, CURLOPT_URL, https->origin);
    curl_easy_setopt(curl, CURLOPT_CONNECT_ONLY, 1L);
    curl_easy_setopt(curl, CURLOPT_CERTINFO, 1L);
    if (curl_easy_perform(curl) == CURLE_OK)
        curl_easy_getinfo(curl, CURLINFO_CERTINFO, &chain);
    for (const struct curl_slist *line = chain && chain->num_of_certs ? chain->certinfo[0] : NULL;
         line && !pin; line = line->next) {
        if (starts_with(line->data, "Cert:"))
            pin = pin_of(starts_with(line->data, "Cert:"));
    }
    curl_easy_cleanup(curl);
    return pin ?: xstrdup("unknown");
}

static int explain_transport(const struct https *https, CURLcode code, struct error *err)
{
    const char *host = https->call->host;
    const char *detail = *https->failure ? https->failure : curl_easy_strerror(code);

    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_PINNEDPUBKEYNOTMATCH) {
        AUTO_FREE char *pin = offered_pin(https);

        error_set(err, EKEYREJECTED, "the certificate of the BMC at %s is not trusted: %s", host,
                  detail);
        return error_hint(err,
                          "give its authority as 'power.ca_file', or if you trust it, set "
                          "'power.pin' to %s",
                          pin);
    }
    if (code == CURLE_SSL_CACERT_BADFILE) {
        error_set(err, EINVAL, "no certificate authority can be loaded: %s", detail);
        return error_hint(err, "give 'power.ca_file' in PEM format");
    }
    if (code == CURLE_OPERATION_TIMEDOUT) {
        error_set(err, ETIMEDOUT, "the BMC at %s does not answer in time", host);
        return error_hint(err, "check 'power.address' and its cable, or reset the BMC");
    }
    error_set(err, EHOSTUNREACH, "cannot talk to the BMC at %s: %s", host, detail);
    return error_hint(err, "check 'power.address', and that Redfish is enabled");
}

static CURLcode perform(struct https *https, const char *method, const char *body)
{
    AUTO_FREE char *match = xasprintf("If-Match: %s", https->etag ?: "*");
    struct curl_slist *headers = curl_slist_append(NULL, "Accept: application/json");

    headers = curl_slist_append(headers, "OData-Version: 4.0");
    if (body)
        headers = curl_slist_append(headers, "Content-Type: application/json");
    if (streq(method, "PATCH") && https->etag)
        headers = curl_slist_append(headers, match);
    if (body)
        curl_easy_setopt(https->curl, CURLOPT_POSTFIELDS, body);
    else
        curl_easy_setopt(https->curl, CURLOPT_HTTPGET, 1L);
    curl_easy_setopt(https->curl, CURLOPT_CUSTOMREQUEST, method);
    curl_easy_setopt(https->curl, CURLOPT_HTTPHEADER, headers);
    strbuf_free(&https->answer);

    CURLcode code = curl_easy_perform(https->curl);

    curl_slist_free_all(headers);
    return code;
}

/* Follows a redirect that stays on this BMC, and waits for one that says it is busy. */
static int exchange(struct https *https, const char *method, const char *path, const char *body,
                    long *status, struct error *err)
{
    AUTO_FREE char *url = xasprintf("%s%s", https->origin, path);

    for (int tries = 1;; tries++) {
        curl_easy_setopt(https->curl, CURLOPT_URL, url);

        CURLcode code = perform(https, method, body);
        struct curl_header *location;
        curl_off_t wait_s = 0;

        if (code != CURLE_OK)
            return explain_transport(https, code, err);
        curl_easy_getinfo(https->curl, CURLINFO_RESPONSE_CODE, status);
        curl_easy_getinfo(https->curl, CURLINFO_RETRY_AFTER, &wait_s);

        bool moved =
            *status / 100 == 3 &&
            curl_easy_header(https->curl, "Location", 0, CURLH_HEADER, -1, &location) == CURLHE_OK;
        const char *local =
            moved ? starts_with(location->value, https->origin) ?: location->value : "";

        if (tries < MAX_TRIES && *local == '/') {
            free(url);
            url = xasprintf("%s%s", https->origin, local);
        } else if (tries < MAX_TRIES && (*status == 503 || *status == 429)) {
            sleep(MIN(MAX(wait_s, 1), MAX_RETRY_AFTER_S));
        } else {
            return 0;
        }
    }
}

int https_request(struct https *https, const char *method, const char *path, const json_t *body,
                  json_t **answer, struct error *err)
{
    AUTO_FREE char *text = body ? json_dumps(body, JSON_COMPACT) : NULL;
    struct curl_header *etag;
    long status = 0;

    /* A link such as "@elsewhere" would take the password to another host. */
    if (!path || *path != '/')
        return error_set(err, EPROTO, "the BMC at %s gives a link that is not a path",
                         https->call->host);
    if (exchange(https, method, path, text, &status, err) < 0)
        return error_result(err);

    json_auto_t *parsed = json_loadb(strbuf_text(&https->answer), https->answer.length, 0, NULL);

    if (status / 100 != 2)
        return redfish_reply_explain(https->call, status, path, parsed, err);
    if (body)
        return 0;
    if (!json_is_object(parsed)) {
        error_set(err, EPROTO, "the BMC at %s does not answer with JSON", https->call->host);
        return error_hint(err, "check that it has Redfish, or use 'type: ipmi'");
    }
    free(take_ptr(&https->etag));
    if (curl_easy_header(https->curl, "ETag", 0, CURLH_HEADER, -1, &etag) == CURLHE_OK)
        https->etag = text_printable(xstrdup(etag->value));
    *answer = take_ptr(&parsed);
    return 0;
}
