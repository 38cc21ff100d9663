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
    /// A placeholder for the seed, multiplied by each factor on the way.
    Formula product = graph::call("seed");
  };

  Formula read;
  /// Conditions on positions and flags, without which the element is not read.
  llvm::SmallVector<Formula, 2> guard;
  llvm::SmallVector<Path, 1> paths;
};

/// Differentiates with respect to each read of a tensor that `varies`. An arm
/// that a conditional does not choose adds nothing, even if it is NaN.
///
/// Given an `analysis`, it looks through a matrix that is made from something
/// smaller, as a bias is from a table. The gradient then goes straight to the
/// table, with no sum the size of the matrix in between.
llvm::SmallVector<Partial, 0>
findPartials(const Formula &expression,
             llvm::function_ref<bool(mlir::Value)> varies,
             const graph::Analysis *analysis = nullptr);

} // namespace attn::autodiff

#endif // ATTN_AUTODIFF_PARTIALS_H
