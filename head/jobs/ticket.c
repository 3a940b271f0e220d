#include "head/jobs/ticket.h"

#include "head/gate.h"
#include "head/nodes.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#define SEAL_SIZE SHA256_DIGEST_LENGTH

/* The key comes from the authority's, which every backup has. A process has only one. */
static EVP_MAC_CTX *keyed_mac(const struct head *head)
{
    static EVP_MAC_CTX *mac;
    AUTO_STRBUF struct strbuf key = { 0 };
    const OSSL_PARAM digest[] = { OSSL_PARAM_utf8_string("digest", "SHA256", 6), OSSL_PARAM_END };

    if (mac)
        return mac;
    strbuf_puts(&key, "job tickets");
    identity_write_private_key(gate_authority(head), &key);
    mac = EVP_MAC_CTX_new(EVP_MAC_fetch(NULL, "HMAC", NULL));
    if (!mac || !EVP_MAC_init(mac, (uint8_t *)key.data, key.length, digest))
        abort(); /* only for want of memory */
    return mac;
}

static void seal(const struct head *head, const void *record, size_t size, uint8_t out[SEAL_SIZE])
{
    EVP_MAC_CTX *mac = keyed_mac(head);
    size_t written = 0;

    if (!EVP_MAC_init(mac, NULL, 0, NULL) || !EVP_MAC_update(mac, record, size) ||
        !EVP_MAC_final(mac, out, &written, SEAL_SIZE))
        abort();
}

void ticket_write(const struct job *job, struct strbuf *out)
{
    uint8_t mark[SEAL_SIZE];

    seal(job->jobs->head, job->packed, job->packed_size, mark);
    strbuf_add(out, mark, sizeof(mark));
    strbuf_add(out, job->packed, job->packed_size);
}

Pb__JobRecord *ticket_read(struct head *head, const ProtobufCBinaryData *ticket,
                           const struct node *node)
{
    AUTO_MESSAGE Pb__JobRecord *record = NULL;
    uint8_t mark[SEAL_SIZE];
    struct error ignored;

    if (ticket->len <= SEAL_SIZE)
        return NULL;
    seal(head, ticket->data + SEAL_SIZE, ticket->len - SEAL_SIZE, mark);
    if (CRYPTO_memcmp(mark, ticket->data, SEAL_SIZE) != 0 ||
        message_unpack(&pb__job_record__descriptor, ticket->data + SEAL_SIZE,
                       ticket->len - SEAL_SIZE, &record, &ignored) < 0 ||
        !record->run || !record->run->n_shares || !streq(record->run->shares[0]->node, node->name))
        return NULL;
    return take_ptr(&record);
}
