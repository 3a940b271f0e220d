/* An empty folder that the agent makes. Inside each job, that job's own files are mounted on it. */
#pragma once
#include "base/site.h"

#define JOB_DIR SITE_RUN_DIR "/job"
