/* Fetching that blocks until it is done, and meanwhile notes what holds it up. */
#pragma once
#include "images/node/fetcher.h"

/* Brings an image's manifest into the cache and into *manifest; with `whole`, its chunks too. */
int download_image(const struct fetcher_setup *setup, const char *notes_dir,
                   const struct hash *digest, bool whole, struct manifest *manifest,
                   struct error *err);
