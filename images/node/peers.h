/* Chooses among the peers that an image's notes name, and shuns for a while those that fail. */
#pragma once
#include "images/hash.h"

/* The longest that a peer holds a request for a chunk that it does not have yet. */
#define PEER_HOLD_MS 3000

enum peer_outcome { PEER_SERVED, PEER_FAILED, PEER_LIED };

struct peers *peers_new(const char *notes_dir, const struct hash *digest); /* borrows the name */
void peers_free(struct peers *peers);

/* The address to ask for a chunk, or 0 for the head. With `urgent`, only one that has them all. */
uint32_t peers_take(struct peers *peers, bool urgent, int64_t now_ms);
void peers_give_back(struct peers *peers, uint32_t address, enum peer_outcome outcome,
                     int64_t now_ms);
