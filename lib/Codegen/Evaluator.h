#ifndef ATTN_CODEGEN_EVALUATOR_H
#define ATTN_CODEGEN_EVALUATOR_H

#include "Codegen/Tile.h"
#include "mlir/IR/IRMapping.h"

namespace attn {

/// The loads that `value` is made from, but not those behind their indices.
llvm::SmallVector<kernel::LoadOp> loadsBehind(const kernel::Axes &axes,
                                              mlir::Value value);

/// Repeats, where the emitter is, the parts of a kernel's body that are asked
/// for. What an `outer` evaluator knows is not computed again.
class Evaluator {
public:
  Evaluator(Emitter &b, const kernel::Axes &axes,
            const Evaluator *outer = nullptr)
      : b(b), axes(axes), outer(outer) {}
  Evaluator(const Evaluator &) = delete;
  Evaluator &operator=(const Evaluator &) = delete;
  virtual ~Evaluator() = default;

  /// The value that the kernel's `value` has here.
  Expr operator[](mlir::Value value);
  /// The same, or null if that would take new code.
  Expr find(mlir::Value value) const;
  /// Makes the kernel's `value` stand for `known` from now on.
  void assume(mlir::Value value, const Expr &known);
  /// Fixes the axes of `group`.
  void bind(const AxisGroup &group, const Expr &position);
  /// Evaluates all that follows from what is known.
  void evaluateKnown();
  /// Repeats here the kernel's stores and checks, or those that `wanted` picks.
  void
  performEffects(llvm::function_ref<bool(mlir::Operation *)> wanted = nullptr);

  Emitter &b;
  const kernel::Axes &axes;

protected:
  /// A chance to `assume` a value before it is computed from its operands.
  virtual void supply(mlir::Value value) {}
  virtual void perform(mlir::Operation *op);

private:
  const Evaluator *outer;
  mlir::IRMapping mapping;
};

} // namespace attn

#endif // ATTN_CODEGEN_EVALUATOR_H
