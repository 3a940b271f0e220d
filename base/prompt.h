/* For threads that someone is waiting for, on a machine whose cores may all be busy. */
#pragma once

/* In steps of nice: the head answers commands ahead of an import or a long listing. */
#define PROMPT_HEAD_BOOST 10

/*
 * Has the kernel run the calling thread soon after it wakes, in short turns (from Linux 6.12 on).
 * With `boost`, and the right to it, the thread also gets a larger share. Neither is inherited.
 */
void prompt_thread(int boost);

/* The opposite, for long work that nobody should wait for. What the thread starts inherits it. */
void prompt_give_way(void);
