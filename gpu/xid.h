/* The errors that NVIDIA's driver writes to the kernel's log. */
#pragma once

struct error;

/* Fails if the line says that a GPU or an NVSwitch is broken. Most Xids are a program's fault. */
int gpu_judge_log_line(const char *line, struct error *err);
