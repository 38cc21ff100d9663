// What a call owes to the Python program around it.

#ifndef ATTN_PYTHON_INTERPRETER_H
#define ATTN_PYTHON_INTERPRETER_H

#include "Callable.h"

#include <nanobind/nanobind.h>

namespace attn::python {

/// Adds the category CompilerWarning.
void bindWarnings(nanobind::module_ &m);

/// Gives Python the warnings of planning the kernel, for a call that is only
/// traced. Needs the GIL.
void warnAhead(Callable &callable);

/// Resources::poll. It gives Python the kernel's new warnings and runs the
/// handlers of signals, and throws what they raise. Call it without the GIL.
void poll(Callable &callable);

/// Python is going to raise an exception as soon as it runs again.
struct Interrupted {};

/// Resources::poll for a call that XLA makes, which no Python exception can
/// pass through. It throws Interrupted if a signal's handler raises. That is
/// only for a program of attn's own making: one from jax.jit runs to its end,
/// since it might store what a stopped call leaves.
void pollUnderXLA();

/// Gives this thread the count of OpenMP threads that PyTorch would, if that is
/// imported. Needs the GIL.
void followTorchThreads();

} // namespace attn::python

#endif // ATTN_PYTHON_INTERPRETER_H
