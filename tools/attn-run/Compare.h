#ifndef ATTN_RUN_COMPARE_H
#define ATTN_RUN_COMPARE_H

#include "attn/Kernel.h"

namespace attn::run {

/// The error that the least precise type among these tensors allows.
double getTolerance(Arguments inputs, const Results &results,
                    bool hasGradients);

/// Prints the error of each expected result, and throws if one is too large.
/// `source` says where the expected results came from.
void compare(const Results &results, const Results &expected, double tolerance,
             std::string_view source);

} // namespace attn::run

#endif // ATTN_RUN_COMPARE_H
