#ifndef ATTN_RUNTIME_SIGNATURE_H
#define ATTN_RUNTIME_SIGNATURE_H

#include "Runtime/SizeExpr.h"
#include "attn/DType.h"

namespace attn {

/// All that a caller must know of a graph, free of LLVM.
struct Signature {
  struct Axis {
    SizeExpr size;
    /// Written `H|1`.
    bool mayBroadcast = false;
  };
  struct Parameter {
    std::string name;
    /// Empty for `float`, which takes its type from the call.
    std::optional<DType> type;
    std::vector<Axis> axes;
    /// For a result, the input that it is an update of. It has that input's
    /// type, and may be given that input's memory.
    std::optional<size_t> updates = std::nullopt;
    /// For a result, the input whose type and shape in the call it has. It is
    /// summed along the axes that the input broadcasts.
    std::optional<size_t> like = std::nullopt;

    bool hasLeadingAxes() const {
      const std::string *first =
          axes.empty() ? nullptr : axes[0].size.asSymbol();
      return first && *first == SizeExpr::leading;
    }
  };
  /// A size that an op needs to be whole and not negative.
  struct Requirement {
    SizeExpr size;
    /// Who needs it, such as "the slice %tail".
    std::string neededBy;
  };

  std::string name;
  std::vector<Parameter> inputs, results;
  /// Every symbol, in the order of attn_call::sizes.
  std::vector<std::string> sizes;
  /// The symbols that become constants in compiled code.
  std::set<std::string> featureSizes;
  std::vector<Requirement> requirements;

  /// Gives their names to the values of attn_call::sizes.
  SizeValues nameSizes(const int64_t *values) const {
    SizeValues named;
    for (const std::string &symbol : sizes)
      named.emplace(symbol, *values++);
    return named;
  }
};

/// Rows that would leave many lanes idle are rounded to 1 or 4; more give 0.
constexpr int64_t classifyRows(int64_t rows) {
  // Few rows go four at a time, each a fifth slower than in a panel of 16.
  if (rows > 64 || (rows + 3) / 4 * 5 > (rows + 15) / 16 * 16)
    return 0;
  return rows > 1 ? 4 : 1;
}

/// The facts of a call that compiled code depends on.
struct Specialization {
  struct Storage {
    DType type;
    /// Whether the innermost axis has a stride of 1.
    bool contiguous;
    /// For a GPU: whether it is contiguous, and every row starts and ends at a
    /// multiple of 16 bytes, at or after the first.
    bool aligned = false;
    /// For a GPU: whether it is a scalar input in the host's memory.
    bool onHost = false;
    auto operator<=>(const Storage &) const = default;
  };
  /// The inputs, then the results.
  std::vector<Storage> tensors;
  SizeValues sizes;
  /// The class of each of the source's row counts, by its text.
  SizeValues fewRows;
  /// How many axes `...` stands for.
  int64_t leadingRank = 0;
  /// An architecture such as "sm_90a", or empty for the CPU.
  std::string gpu;
  auto operator<=>(const Specialization &) const = default;
};

} // namespace attn

#endif // ATTN_RUNTIME_SIGNATURE_H
