/* What `drover restore` and droverd agree on, within the state folder. */
#pragma once

#define STATE_DATABASE "drover.db"
#define RESTORE_PREFIX "restore."
#define RESTORE_READY RESTORE_PREFIX "ready" /* a whole, checked backup for the next start */
#define REPLACED_PREFIX "replaced-"          /* the state that a restore has replaced */

/* The head's socket with this added is a link to its state folder. */
#define STATE_LINK_SUFFIX ".state"
