#ifndef ATTN_RUN_COMPARE_H
#define ATTN_RUN_COMPARE_H

#include "Reference/Sample.h"
#include "attn/Kernel.h"

#include <functional>

namespace attn::run {

/// The relative error of a result that is rounded to `type` on the way.
double getTolerance(DType type, bool isGradient);

/// How far each of a call's results may be off, by its position.
struct Tolerances {
  std::vector<double> relative;
  /// How large a result is, and the terms that it sums. It takes a run of the
  /// interpreter, so it is only asked for a result that would otherwise fail.
  std::function<reference::Magnitudes(size_t result)> measure;
  /// Whether the user chose them.
  bool areFixed = false;
};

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
  /// The results of which even one element costs too much to compute.
  std::vector<std::string> tooCostly = {};
};

/// Prints the error of each expected result, and throws if one is too large or
/// is unknown.
void compare(const Results &results, const Expectations &expected,
             const Tolerances &tolerances);

} // namespace attn::run

#endif // ATTN_RUN_COMPARE_H
