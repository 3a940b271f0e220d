/* The paths and ports that Drover's programs agree on. */
#pragma once

#define DROVER_VERSION "0.1.0"

#define SITE_STATE_DIR "/var/lib/drover"

/* Open to every user, on the head and on nodes. It shows at the same path in every job. */
#define SITE_RUN_DIR "/run/drover"
#define SITE_SOCKET SITE_RUN_DIR "/socket"
#define SITE_JOB_BIN_DIR SITE_RUN_DIR "/bin"
#define SITE_SSH_SOCKET SITE_RUN_DIR "/ssh-socket"     /* on nodes, and only for root */
#define SITE_SERVICES_PID SITE_RUN_DIR "/services.pid" /* of a node's services' init */

/* A submit host's key, which has to outlast a reboot. */
#define SITE_SUBMIT_DIR "/var/lib/drover-agent"

/* A node's key, spool, chunks and roots. Only root may enter it. */
#define SITE_AGENT_DIR "/run/drover-agent"

#define SITE_PORT_BOOT 7780  /* HTTP: iPXE scripts, kernels and boot archives */
#define SITE_PORT_LINK 7781  /* TLS: enrolment and the agents' links */
#define SITE_PORT_CHUNK 7782 /* HTTP: manifests and chunks */
/* A node enrols from this port. It is below 665, where NFS clients start to pick theirs. */
#define SITE_PORT_ENROL_FROM 617
