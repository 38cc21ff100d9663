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
    /// Written `real`: its `type` is f32, which an f64 call makes f64.
    bool isReal = false;

    bool isFloatTensor() const { return !type && !axes.empty(); }
    /// Its type where those of `float` and `real` are these.
    DType getType(DType floatType, DType realType) const {
      return isReal ? realType : type.value_or(floatType);
    }
    /// The same for an input. An f64 call takes all the digits of a scalar.
    DType getInputType(DType floatType, DType realType) const {
      bool isNumber = axes.empty() && (!type || type == DType::F32);
      return isNumber && realType == DType::F64 ? realType
                                                : getType(floatType, realType);
    }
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

  /// What a call computes in, given the type of each input by its number: f64
  /// if a `float` tensor is, and else f32. Scalars have no say, since the
  /// numbers of C++ and Python are f64.
  DType getRealType(const auto &typeOfInput) const {
    for (size_t i = 0; i < inputs.size(); ++i)
      if (inputs[i].isFloatTensor() && typeOfInput(i) == DType::F64)
        return DType::F64;
    return DType::F32;
  }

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

  DType getRealType(const Signature &signature) const {
    return signature.getRealType([&](size_t i) { return tensors[i].type; });
  }
};

} // namespace attn

#endif // ATTN_RUNTIME_SIGNATURE_H
