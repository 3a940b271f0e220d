/* What each column of a vendor's list of machines holds. */
#pragma once
#include "base/strlist.h"

#define COLUMNS_MAX 256

enum column_card { CARD_ETHERNET, CARD_INFINIBAND, CARD_BMC, CARD_KINDS };

enum column_content {
    COLUMN_OTHER,
    COLUMN_NAME,
    COLUMN_SERIAL,
    COLUMN_UUID,
    COLUMN_SWITCH,
    COLUMN_HARDWARE, /* a MAC or a GUID */
    COLUMN_ADDRESS,
    COLUMN_MASK,
    COLUMN_GATEWAY,
    COLUMN_USER,
    COLUMN_PASSWORD,
};

struct column {
    enum column_content content;
    enum column_card card;
    unsigned unit; /* among the cards of its kind, from 0 */
};

/* Each fills a column for each cell, and says whether they name machines and tell of their cards.
 */
bool columns_from_header(const struct strlist *cells, struct column *columns);
bool columns_from_values(const struct strlist *cells, struct column *columns);
