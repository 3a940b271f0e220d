/* What scontrol's words about a reservation ask for. */
#pragma once
#include "cli/job/common/query.h"

struct reservation_order {
    Pb__ReservationChange change;
    Pb__Reservation reservation;
    struct strlist users, accounts;
};

/* Borrows the words. Free it after a failure too. */
int reservation_order_read(struct reservation_order *order, struct strlist words,
                           struct error *err);
void reservation_order_free(struct reservation_order *order);
