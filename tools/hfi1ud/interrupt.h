/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Brings a bus's interrupt vector into the event loop. bus_wait() blocks, so a thread does it. */
#pragma once

#include "bus/bus.h"
#include "loop.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

struct interrupt {
	struct bus *bus;
	void (*fired)(struct interrupt *interrupt);
	struct watch watch; /* an eventfd, from the thread to the loop */
	sem_t handled;      /* and the answer */
	atomic_bool closing;
	pthread_t thread;
};

/* @fired runs in the loop, and polls the bus's channels. */
int interrupt_open(struct interrupt *interrupt, struct bus *bus,
		   void (*fired)(struct interrupt *interrupt), struct failure *failure);
/* Harmless on a zeroed struct. */
void interrupt_close(struct interrupt *interrupt);
