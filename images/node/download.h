/*
 * Fetching that blocks until it is done, and meanwhile notes what holds it up. Each fails with
 * -ECANCELED once the image's note NOTE_HELD has gone.
 */
#pragma once
#include "images/node/fetcher.h"

/* Brings the manifest into the cache and into *manifest. */
int download_manifest(const struct fetcher_setup *setup, struct manifest *manifest,
                      struct error *err);

/* Brings the chunks that the cache lacks, and notes its progress. */
int download_chunks(const struct fetcher_setup *setup, const struct manifest *manifest,
                    struct error *err);
