/* The C API, for other languages and for kernels compiled ahead of time. Later
   versions only add to it. Any thread may call any function. */
#ifndef ATTN_C_H
#define ATTN_C_H

#include "attn/abi.h"
#include "attn/pool.h"

#include <stddef.h>

#ifdef __cplusplus
#define ATTN_EXTERN extern "C"
extern "C" {
#else
#define ATTN_EXTERN extern
#endif

/* Functions that can fail return one of these, or else null. */
enum { ATTN_OK, ATTN_ERROR };
/* Why this thread's last failure happened. Valid until its next one. */
const char *attn_last_error(void);

/* Such as "0.1.0". */
const char *attn_version(void);

enum {
  ATTN_F32,
  ATTN_BF16,
  ATTN_F16,
  ATTN_F64,
  ATTN_BOOL,
  ATTN_I8,
  ATTN_U8,
  ATTN_I32,
  ATTN_I64
};

enum { ATTN_HOST, ATTN_GPU };

/* A view of the caller's memory, which no function keeps. */
typedef struct attn_tensor {
  void *data; /* the element at index zero */
  int32_t type;
  int32_t rank;
  const int64_t *shape;
  const int64_t *strides; /* in elements; null for row-major */
  int32_t device;         /* ATTN_HOST, or ATTN_GPU + a CUDA ordinal */
} attn_tensor;

/* What a caller may lend to one call. Zero means the default. */
typedef struct attn_resources {
  void *workspace; /* at a multiple of 64, or of 256 on a GPU */
  int64_t workspace_bytes;
  void *stream; /* a cudaStream_t */
  const attn_thread_pool *pool;
  int64_t reserved[4];
} attn_resources;

enum {
  ATTN_TARGET_CPU,
  ATTN_TARGET_REFERENCE,
  ATTN_TARGET_CUDA,
  ATTN_TARGET_CUDA_SIM
};

/* Zero means the default. */
typedef struct attn_options {
  int32_t target;
  int32_t threads;
  const char *cpu; /* an LLVM processor name */
  const char *gpu; /* an architecture such as "sm_90a" */
  int64_t reserved[4];
} attn_options;

typedef struct attn_kernel attn_kernel;

/* These three are in libattn alone, not the runtime. `options` may be null. */
attn_kernel *attn_compile(const char *spec, const attn_options *options);
attn_kernel *attn_compile_file(const char *path, const attn_options *options);
/* A kernel that also takes d_<result> and also gives d_<input>, for the inputs
   that `wrt` names, or with none for all that are floats. */
attn_kernel *attn_gradient(const attn_kernel *kernel, const char *const *wrt,
                           size_t count);

/* Null is ignored. */
void attn_free(attn_kernel *kernel);

/* What attn-compile leaves in an object file. */
typedef struct attn_code attn_code;
/* Always gives the same kernel for the same code. Do not free it. */
const attn_kernel *attn_load(attn_code *code);

/* The name at this position, or null past the last. It lives as long as the
   kernel. */
const char *attn_input_name(const attn_kernel *kernel, size_t position);
const char *attn_result_name(const attn_kernel *kernel, size_t position);

/* Tensors are listed in the spec's order. `resources` may be null. */
int attn_run(const attn_kernel *kernel, const attn_tensor *inputs,
             size_t input_count, const attn_tensor *results,
             size_t result_count, const attn_resources *resources);

/* The type and shape that one result has for these inputs. */
int attn_describe_result(const attn_kernel *kernel, const attn_tensor *inputs,
                         size_t input_count, size_t position, int32_t *type,
                         int32_t *rank, int64_t shape[ATTN_MAX_RANK]);

/* How large a workspace attn_run needs with the same arguments. */
int attn_measure_workspace(const attn_kernel *kernel, const attn_tensor *inputs,
                           size_t input_count, const attn_tensor *results,
                           size_t result_count, const attn_resources *resources,
                           int64_t *bytes);

/* Waits for the kernel's calls on a GPU's stream. Fails if one was refused
   there, for an index out of range, say, unless a later attn_run has told. */
int attn_wait(const attn_kernel *kernel, void *stream);

#ifdef __cplusplus
}
#endif

#endif /* ATTN_C_H */
