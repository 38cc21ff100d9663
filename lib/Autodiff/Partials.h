#ifndef ATTN_AUTODIFF_PARTIALS_H
#define ATTN_AUTODIFF_PARTIALS_H

#include "Autodiff/Writer.h"

namespace attn::autodiff {

/// The derivative of an expression with respect to one element that it reads.
struct Partial {
  /// The derivative times `seed`, given that the guard holds.
  Formula times(const Formula &seed) const;
  /// Whether the element is read whatever any condition says.
  bool isAlwaysRead() const;

  /// One way from the expression's value down to the read.
  struct Path {
    llvm::SmallVector<Formula, 2> conditions;
    llvm::SmallVector<std::function<Formula(const Formula &)>, 2> factors;
  };

  Formula read;
  /// Conditions on positions and flags, without which the element is not read.
  llvm::SmallVector<Formula, 2> guard;
  llvm::SmallVector<Path, 1> paths;
};

/// What a read stands for, if it is to be differentiated in the reader.
using Expansion =
    llvm::function_ref<std::optional<Formula>(const Formula &read)>;

/// Differentiates with respect to each read of a tensor that `varies`. An arm
/// that a conditional does not choose adds nothing, even if it is NaN.
llvm::SmallVector<Partial, 0>
findPartials(const Formula &expression,
             llvm::function_ref<bool(mlir::Value)> varies,
             Expansion expand = nullptr);

} // namespace attn::autodiff

#endif // ATTN_AUTODIFF_PARTIALS_H
