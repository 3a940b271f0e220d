#include "cli/import/columns.h"

#include "base/address.h"
#include "base/error.h"
#include "base/strbuf.h"

#include <ctype.h>

/* The first row with a word of the heading decides. */
static const struct {
    const char *words;
    enum column_content content;
} contents[] = {
    { " password passwd pass pwd pw ", COLUMN_PASSWORD },
    { " user username login ", COLUMN_USER },
    { " ipv6 port count type model status vlan ", COLUMN_OTHER },
    { " mac macs macaddress macaddr hwaddr hardware hw guid ", COLUMN_HARDWARE },
    { " mask netmask prefix ", COLUMN_MASK },
    { " gateway gw ", COLUMN_GATEWAY },
    { " subnet dns ", COLUMN_OTHER },
    { " ip ipv4 ipaddr ipaddress address addr adresse ", COLUMN_ADDRESS },
    { " serial serialnumber sn servicetag service ", COLUMN_SERIAL },
    { " uuid ", COLUMN_UUID },
    { " switch ", COLUMN_SWITCH },
    { " rack chassis product vendor part cluster image profile id number ", COLUMN_OTHER },
    { " hostname host nodename node name fqdn server machine ", COLUMN_NAME },
};

static const char bmc_words[] = " bmc ipmi idrac drac ilo imm xcc cimc oob redfish ";
static const char infiniband_words[] = " ib ipoib infiniband hca guid ";
static const char boot_words[] = " pxe boot provisioning ";

/* In lower case, cut at punctuation, digits, and where "bmcMac" has its capital. */
static void split_words(const char *heading, struct strlist *words)
{
    AUTO_STRBUF struct strbuf spaced = { 0 };

    for (const unsigned char *c = (const unsigned char *)heading; *c; c++) {
        bool version = spaced.length >= 3 && ends_with(spaced.data, "ipv");

        if (isupper(*c) && spaced.length > 1 && islower(c[-1]) && islower(c[-2]))
            strbuf_putc(&spaced, ' ');
        strbuf_putc(&spaced, isalpha(*c) || (version && isdigit(*c)) ? (char)tolower(*c) : ' ');
    }
    strlist_split(words, strbuf_text(&spaced), " ");
}

static bool has_word(const char *choices, const char *word, size_t length)
{
    for (const char *at = choices; at[1]; at = strchr(at + 1, ' ')) {
        if (strncmp(at + 1, word, length) == 0 && at[length + 1] == ' ')
            return true;
    }
    return false;
}

static bool has_any(const struct strlist *words, const char *choices)
{
    for (size_t i = 0; i < words->count; i++) {
        if (has_word(choices, words->items[i], strlen(words->items[i])))
            return true;
    }
    return false;
}

/* "BMCMAC" is two words too. */
static void part_prefixes(struct strlist *words)
{
    for (size_t i = 0, count = words->count; i < count; i++) {
        const char *word = words->items[i];

        for (size_t length = 2; length < strlen(word); length++) {
            if (has_word(bmc_words, word, length) || has_word(" ib pxe eth nic ", word, length)) {
                strlist_addf(words, "%.*s", (int)length, word);
                strlist_add(words, word + length);
            }
        }
    }
}

static struct column classify(const struct strlist *words)
{
    struct column column = { .card = has_any(words, bmc_words)          ? CARD_BMC
                                     : has_any(words, infiniband_words) ? CARD_INFINIBAND
                                                                        : CARD_ETHERNET };

    for (size_t i = 0; i < ARRAY_SIZE(contents); i++) {
        /* "Port 1 MAC" is a card's, and "Switch port" is not. */
        if (has_any(words, contents[i].words) &&
            !(contents[i].content == COLUMN_OTHER && has_any(words, " mac guid "))) {
            column.content = contents[i].content;
            break;
        }
    }
    if (column.card == CARD_BMC && words->count == 1)
        column.content = COLUMN_ADDRESS;
    if (column.card != CARD_ETHERNET
            ? column.content < COLUMN_HARDWARE
            : column.content >= COLUMN_USER ||
                  (has_any(words, " switch pdu ") && column.content != COLUMN_SWITCH))
        column.content = COLUMN_OTHER;
    return column;
}

static bool same_use(const struct column *a, const struct column *b)
{
    return a->content == b->content && a->card == b->card;
}

/* The second MAC goes with the second address. Of anything else, the first counts. */
static bool number_units(struct column *columns, size_t count, const bool *first)
{
    bool named = false, described = false;

    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < count; j++) {
            bool before = first && first[i] != first[j] ? first[j] : j < i;

            columns[i].unit += before && same_use(&columns[i], &columns[j]);
        }
    }
    for (size_t i = 0; i < count; i++) {
        struct column *column = &columns[i];

        if (column->unit > 0 && (column->content < COLUMN_HARDWARE || column->card == CARD_BMC))
            column->content = COLUMN_OTHER;
        named |= column->content == COLUMN_NAME;
        described |= column->content == COLUMN_HARDWARE || column->content == COLUMN_ADDRESS ||
                     column->content == COLUMN_SERIAL;
    }
    return named && described;
}

bool columns_from_header(const struct strlist *cells, struct column *columns)
{
    bool first[COLUMNS_MAX];

    for (size_t i = 0; i < cells->count; i++) {
        AUTO_STRLIST struct strlist words = { 0 };

        split_words(cells->items[i], &words);
        part_prefixes(&words);
        columns[i] = classify(&words);
        first[i] = has_any(&words, columns[i].content == COLUMN_NAME ? " host hostname nodename "
                                                                     : boot_words);
    }
    return number_units(columns, cells->count, first);
}

bool columns_from_values(const struct strlist *cells, struct column *columns)
{
    for (size_t i = 0; i < cells->count; i++) {
        struct error ignored;
        uint32_t address;
        uint64_t mac;

        columns[i] = (struct column){ 0 };
        if (mac_parse_number(cells->items[i], &mac, &ignored) == 0)
            columns[i].content = COLUMN_HARDWARE;
        else if (ipv4_parse(cells->items[i], &address, &ignored) == 0)
            columns[i].content = COLUMN_ADDRESS;
        else if (isalpha((unsigned char)*cells->items[i]))
            columns[i].content = COLUMN_NAME;
    }
    if (!number_units(columns, cells->count, NULL))
        return false;
    /* With no heading, a second MAC or address could as well be a BMC's. */
    for (size_t i = 0; i < cells->count; i++) {
        if (columns[i].unit > 0)
            columns[i].content = COLUMN_OTHER;
    }
    return true;
}
