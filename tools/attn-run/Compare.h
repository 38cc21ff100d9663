#ifndef ATTN_RUN_COMPARE_H
#define ATTN_RUN_COMPARE_H

#include "attn/Kernel.h"

namespace attn::run {

/// The error that the least precise type among these tensors allows.
double getTolerance(Arguments inputs, const Results &results,
                    bool hasGradients);

/// What results should be.
struct Expectations {
  struct Result {
    std::string name;
    Tensor values;
    /// Where the values belong, if they are only a sample.
    std::optional<std::vector<int64_t>> offsets = std::nullopt;
  };
  /// Where they came from.
  std::string source;
  std::vector<Result> results;
};

/// Prints the error of each expected result, and throws if one is too large.
void compare(const Results &results, const Expectations &expected,
             double tolerance);

} // namespace attn::run

#endif // ATTN_RUN_COMPARE_H
