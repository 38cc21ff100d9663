#ifndef ATTN_RUN_CHECK_H
#define ATTN_RUN_CHECK_H

#include "Compare.h"

namespace attn::run {

/// What the reference interpreter gives: all of it, or some rows of each
/// result if all would take more than `steps`, or more memory than there is.
Expectations runReference(const Kernel &kernel, Arguments inputs,
                          const std::string &specName, double steps);

} // namespace attn::run

#endif // ATTN_RUN_CHECK_H
