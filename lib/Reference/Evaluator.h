#ifndef ATTN_REFERENCE_EVALUATOR_H
#define ATTN_REFERENCE_EVALUATOR_H

#include "Reference/Frame.h"

#include <functional>

namespace attn::reference {

/// Evaluates an expression at one index after another. It runs every op each
/// time: a select is lazy in that it drops the flags of the arm not chosen.
class ExpressionEvaluator {
public:
  ExpressionEvaluator(mlir::Region &expression, Frame &frame);

  /// All that the expression yields; valid until the next evaluation.
  llvm::ArrayRef<const Flagged *> evaluateAll(Index index);
  Flagged operator()(Index index = {}) { return *evaluateAll(index).front(); }

private:
  /// The indices, then the result of each step.
  std::vector<Flagged> slots;
  std::vector<std::function<Flagged()>> steps;
  llvm::SmallVector<const Flagged *> yielded;
};

/// A float is rounded to `precision`.
Flagged readLiteral(mlir::Attribute literal, DType precision);

/// Where `subscripts` point in `tensor`, as an integer with their flags. If one
/// is out of range, that is a fault, numbered as by `Frame::addFaults`.
Flagged findOffset(const DenseTensor &tensor,
                   llvm::ArrayRef<const Flagged *> subscripts,
                   uint32_t firstFault);

/// Propagates NaN, and takes 0 to be above -0.
double maximum(double a, double b);

} // namespace attn::reference

#endif // ATTN_REFERENCE_EVALUATOR_H
