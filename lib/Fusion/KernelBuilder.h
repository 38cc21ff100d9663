#ifndef ATTN_FUSION_KERNELBUILDER_H
#define ATTN_FUSION_KERNELBUILDER_H

#include "Fusion/Element.h"
#include "Fusion/Function.h"
#include "Kernel/AxisInfo.h"

namespace attn::fusion {

using kernel::Combiner;
using kernel::Role;

enum class Form { Loop, Sweep };

/// A loop or a sweep under construction: its axes, and arithmetic on indices.
/// It is erased unless it is finished.
class KernelBuilder {
public:
  KernelBuilder(Function &function, Form form, mlir::Location loc);
  ~KernelBuilder();
  KernelBuilder(const KernelBuilder &) = delete;
  KernelBuilder &operator=(const KernelBuilder &) = delete;

  /// `actual` is the extent, if only the call knows it.
  mlir::Value addAxis(Role role, const SizeExpr &extent, char label,
                      mlir::Value actual = {});
  /// Adds the columns that take the last axis's place in a call that
  /// broadcasts it.
  mlir::Value addSummedTwin(mlir::Value extent);
  /// Adds an axis for each factor but 1, and gives their combined position.
  Index addAxes(Role role, llvm::ArrayRef<SizeExpr> factors, char label);
  /// Moves the axes of `role` that `value` varies along into the batch.
  void moveToBatch(Role role, mlir::Value value);
  /// Moves all axes of the rows but the last into the batch. That suits a sweep
  /// whose rows share no operand, and whose last is long.
  void keepLastRows();
  /// The axes that the positions, or their validity, vary along.
  kernel::AxisInfo::Set axesOf(llvm::ArrayRef<Index> indices) const;
  /// Whether `indices` take each position of just these axes exactly once.
  bool coversExactly(llvm::ArrayRef<Index> indices,
                     kernel::AxisInfo::Set set) const;

  /// Whether different points of a loop are sure to have different `indices`.
  bool isOneToOne(llvm::ArrayRef<Index> indices) const;

  Expr getSize(const SizeExpr &size) { return b(function.getSize(size)); }
  Expr flatten(const Index &index);
  Index makeIndex(const Expr &position, const SizeExpr &extent,
                  const Expr &valid);
  Indices split(const Index &index, llvm::ArrayRef<SizeExpr> extents);
  /// Each label's position, given those of a tensor with these `axes`. Other
  /// labels keep what they have in `labels`.
  Indices assignLabels(const graph::IndexSpace &space,
                       const graph::IndexSpace::Axes &axes,
                       llvm::ArrayRef<Index> indices, Indices labels = {});
  /// The reverse of assignLabels.
  static Indices select(const graph::IndexSpace::Axes &axes,
                        llvm::ArrayRef<Index> labels);

  Expr load(const Buffer &buffer, llvm::ArrayRef<Index> indices);
  /// Writes zero for an excluded element, and checks its faults.
  void store(const Element &element, const Buffer &buffer,
             llvm::ArrayRef<Index> indices, const Expr &guard = true);
  /// Skips an excluded element, or a position that is not valid.
  void scatterAdd(Element term, const Buffer &buffer,
                  llvm::ArrayRef<Index> indices);
  /// Combines the terms that are not excluded.
  kernel::AccumulateOp accumulate(Combiner combiner, const Element &term,
                                  mlir::Value factor = {},
                                  mlir::Value value = {});
  void copy(const Buffer &from, const Buffer &to,
            llvm::ArrayRef<Index> indices);
  /// Fails the call where the element is faulty and not excluded.
  void check(const Element &element);
  /// `condition` in the checks, and `otherwise` in the kernel itself.
  Expr onlyInChecks(const Expr &condition, const Expr &otherwise);
  /// A faulty condition or subscript cannot excuse itself by choosing an
  /// element that is excluded.
  void keepWhereFaulty(Element &chosen, const Element &chooser);

  void noteFused(mlir::Value tensor);
  void noteProducts(const SizeExpr &count);
  /// Whether a check needs what only the kernel itself can compute.
  bool hasLateCheck() const;
  /// Appends the kernel to the function, after a kernel for its checks.
  void finish();

  Function &function;
  Emitter b;
  kernel::AxisInfo axes;

private:
  llvm::SmallVector<mlir::Value> getSubscripts(const Buffer &buffer,
                                               llvm::ArrayRef<Index> indices);
  /// Null if it always holds.
  mlir::Value getGuard(llvm::ArrayRef<Index> indices, Expr guard);
  void splitOffChecks();

  KernelSummary summary;
  llvm::SetVector<mlir::Operation *> fused;
  llvm::SmallVector<std::pair<mlir::Value, mlir::Value>> checkOnly;
  bool finished = false;
};

} // namespace attn::fusion

#endif // ATTN_FUSION_KERNELBUILDER_H
