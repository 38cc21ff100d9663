/* Lends a program's own threads to a kernel, from C or C++. */
#ifndef ATTN_POOL_H
#define ATTN_POOL_H

#include <stdint.h>

typedef struct attn_thread_pool {
  /* The most threads to use, from 1 to 1024. */
  int32_t threads;
  /* Calls work(argument) `count` times, and returns when all those calls have.
     They never wait for each other, so they may run on any threads, together
     or in turn. `count` is at most `threads`. It must not throw. */
  void (*run)(void *context, void (*work)(void *), void *argument,
              int32_t count);
  void *context;
} attn_thread_pool;

#endif /* ATTN_POOL_H */
