/* Where compiled code meets the runtime. */
#ifndef ATTN_ABI_H
#define ATTN_ABI_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
  ATTN_ABI_VERSION = 1,
  ATTN_MAX_RANK = 12,
  ATTN_WORKSPACE_ALIGNMENT = 64,
  ATTN_GPU_WORKSPACE_ALIGNMENT = 256,
  ATTN_MAX_BOX_RANK = 5,
  ATTN_TENSOR_MAP_BYTES = 128,
  /* This much can be read at the `data` of an input with no elements. */
  ATTN_EMPTY_BYTES = 8192
};

/* A tensor. Its shape follows from the call's sizes. */
typedef struct attn_view {
  void *data;                     /* the element at index zero */
  int64_t strides[ATTN_MAX_RANK]; /* in elements; 0 along a broadcast axis */
  int64_t shape[ATTN_MAX_RANK];   /* read only by code for a GPU */
} attn_view;

struct attn_call;

/* Tasks that run at the same time have different workers. */
typedef void (*attn_task)(const struct attn_call *call, int64_t task,
                          int64_t worker);

/* A box of a tensor in device memory, for the copy engine. Axes are innermost
   first. What lies outside `sizes` reads as zero. */
typedef struct attn_tensor_box {
  void *data;
  int64_t element_bytes;
  int64_t swizzle_bytes; /* 32, 64 or 128 */
  int64_t rank;
  int64_t sizes[ATTN_MAX_BOX_RANK];
  int64_t strides[ATTN_MAX_BOX_RANK]; /* in bytes; the first is not read */
  int64_t box[ATTN_MAX_BOX_RANK];
} attn_tensor_box;

/* What code compiled for a GPU asks of the runtime. Work is queued in order,
   and nothing here waits for it. */
typedef struct attn_device {
  /* Starts the module's kernel number `kernel`, unless `blocks` is zero.
     `parameters` points at each of its parameters. */
  void (*launch)(const struct attn_call *call, int64_t kernel, int64_t blocks,
                 int64_t threads, int64_t shared_bytes, void **parameters);
  /* Writes ATTN_TENSOR_MAP_BYTES at `map`, which is aligned to as many. */
  void (*encode)(const struct attn_call *call, const attn_tensor_box *box,
                 void *map);
} attn_device;

typedef struct attn_call {
  const int64_t *sizes;     /* the signature's sizes, then the axes of "..." */
  const attn_view *tensors; /* the inputs, then the results */
  void *workspace;
  int64_t workers; /* threads, or a GPU's multiprocessors */
  /* Runs tasks 0 to count - 1, starting them in that order, with denormals
     flushed to zero, and returns when all are done. */
  void (*launch)(const struct attn_call *call, attn_task task, int64_t count);
  /* Zero on entry. A check that fails leaves its number, counted from 1. On
     a GPU this is device memory, and the number is in its low 32 bits. */
  int64_t *failed_check;
  const attn_device *device; /* null on the CPU */
  /* Null, or what long CPU tasks ask now and then. Unless 0, they return. */
  int32_t (*should_stop)(const struct attn_call *call);
} attn_call;

/* The two functions of a compiled kernel. The first reads only `sizes` and
   `workers`. */
typedef int64_t (*attn_workspace_bytes)(const attn_call *call);
typedef void (*attn_entry)(const attn_call *call);

#ifdef __cplusplus
}
#endif

#endif /* ATTN_ABI_H */
