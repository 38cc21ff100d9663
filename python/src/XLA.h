// The handlers that XLA calls from a compiled JAX function.

#ifndef ATTN_PYTHON_XLA_H
#define ATTN_PYTHON_XLA_H

#include "Callable.h"

namespace attn::python {

/// Makes `callable` what a custom call with the attribute `kernel = name` runs,
/// unless that name is taken. It lives as long as the process.
void publishToXLA(const std::string &name, std::shared_ptr<Callable> callable);

/// An XLA_FFI_Handler.
void *getXLAHandler(bool forGPU);

} // namespace attn::python

#endif // ATTN_PYTHON_XLA_H
