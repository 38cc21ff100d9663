#ifndef ATTN_PYTHON_DSL_H
#define ATTN_PYTHON_DSL_H

#include <nanobind/nanobind.h>

namespace attn::python {

void bindDSL(nanobind::module_ &module);

} // namespace attn::python

#endif // ATTN_PYTHON_DSL_H
