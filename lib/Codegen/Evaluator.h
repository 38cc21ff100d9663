#ifndef ATTN_CODEGEN_EVALUATOR_H
#define ATTN_CODEGEN_EVALUATOR_H

#include "Codegen/Tile.h"
#include "Tile/TileProgram.h"
#include "mlir/IR/IRMapping.h"

namespace attn {

/// The loads that `value` is made from, but not those behind their indices.
llvm::SmallVector<kernel::LoadOp> loadsBehind(const kernel::AxisInfo &axes,
                                              mlir::Value value);

/// Whether an index comes through a minimum or a maximum, and so is likely to
/// be the same for many neighbours. Looks only `levels` ops back.
bool isClamped(mlir::Value index, int levels = 8);

/// Whether neighbours along `axis` load elements that are next to each other,
/// in either order, or that are likely to be the same.
bool followsMemory(const kernel::AxisInfo &axes, kernel::LoadOp load,
                   mlir::Value axis);

/// Whether more of the matrices that `value` loads are contiguous along the
/// axes of `group` than along `other`. Any axes beat none.
bool liesAlong(const kernel::AxisInfo &axes, mlir::Value value,
               mlir::ValueRange group, mlir::ValueRange other);

/// The largest parts of `roots` that vary along the rows alone, or the columns
/// alone. It does not look below the values that `isOpaque` picks.
llvm::SmallVector<mlir::Value>
findLineValues(const kernel::AxisInfo &axes, Role role, mlir::ValueRange roots,
               llvm::function_ref<bool(mlir::Value)> isOpaque = nullptr);

/// One step of a reduction. Vectorizers find it by its op, so it is not folded.
Expr combine(mlir::arith::AtomicRMWKind kind, const Expr &x, const Expr &y);

/// Repeats, where the emitter is, the parts of a kernel's body that are asked
/// for. What an `outer` evaluator knows is not computed again.
class Evaluator {
public:
  Evaluator(Emitter &b, const kernel::AxisInfo &axes,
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
  /// Whether the element here may have an effect, if only as a fill.
  Expr isLive(const tile::Predicates &predicates);
  /// Takes each of the predicates to hold.
  void assumeFull(const tile::Predicates &predicates);
  /// A state after one more `term`, which the ops that read it then get too.
  Expr advance(const tile::Reduction &sum, const Expr &state, const Expr &term);
  /// Repeats here some of the kernel's stores, scatters and checks, or all.
  void performEffects(llvm::ArrayRef<mlir::Operation *> effects);
  void performEffects();

  Emitter &b;
  const kernel::AxisInfo &axes;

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
