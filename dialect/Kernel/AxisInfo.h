#ifndef ATTN_KERNEL_AXISINFO_H
#define ATTN_KERNEL_AXISINFO_H

#include "Kernel/KernelOps.h"

namespace attn::kernel {

/// Answers, for a loop or a sweep, which axis has which role and which axes a
/// value varies along. The kernel may still be under construction.
class AxisInfo {
public:
  /// One bit for each block argument.
  using Set = uint64_t;
  static constexpr unsigned limit = 64;

  explicit AxisInfo(mlir::Operation *kernel) : kernel(kernel) {}

  mlir::Operation *getKernel() const { return kernel; }
  mlir::Block &getBody() const { return kernel->getRegion(0).front(); }

  /// Whether the kernel defines `value`, at any depth.
  bool contains(mlir::Value value) const {
    return value && kernel->isAncestor(value.getParentBlock()->getParentOp());
  }
  bool isAxis(mlir::Value value) const {
    return llvm::isa<mlir::BlockArgument>(value) &&
           value.getParentBlock() == &getBody();
  }
  /// The kernel's ops of one kind, at any depth.
  template <typename Op = mlir::Operation *>
  llvm::SmallVector<Op> getOps() const {
    llvm::SmallVector<Op> ops;
    getBody().walk([&](Op op) { ops.push_back(op); });
    return ops;
  }

  mlir::BlockArgument add(Role role, mlir::Value extent, mlir::Location loc);
  Role getRole(mlir::Value axis) const;
  void setRole(mlir::Value axis, Role role);
  mlir::Value getExtent(mlir::Value axis) const;
  llvm::SmallVector<mlir::Value> withRole(Role role) const;
  /// Whether `values` are all axes of that role.
  bool haveRole(mlir::ValueRange values, Role role) const {
    return llvm::all_of(values, [&](mlir::Value value) {
      return isAxis(value) && getRole(value) == role;
    });
  }

  Set of(Role role) const { return of(withRole(role)); }
  Set of(mlir::Value value) const;
  /// The axes that any of `values` varies along.
  Set of(mlir::ValueRange values) const;
  bool varies(mlir::Value value, Role role) const {
    return of(value) & of(role);
  }
  /// Whether `value` varies along both the rows and the columns.
  bool isMatrix(mlir::Value value) const {
    return varies(value, Role::Row) && varies(value, Role::Column);
  }
  /// Whether `value` is the same throughout one batch index.
  bool isUniform(mlir::Value value) const {
    return !(of(value) & ~of(Role::Batch));
  }

  /// The `accumulate` and `scatter_add` ops.
  llvm::SmallVector<mlir::Operation *> getSums() const;
  /// The width axes that `op` has to itself, in a sweep with several sums.
  /// Otherwise all of them.
  llvm::SmallVector<mlir::Value> getWidth(AccumulateOp op) const;
  /// Those whose results `op` takes.
  llvm::SmallVector<AccumulateOp> findAccumulates(mlir::Operation *op) const;

  /// How much an integer grows with one step along `axis`, if that is constant.
  /// Looks only `levels` ops back.
  std::optional<int64_t> stepAlong(mlir::Value value, mlir::Value axis,
                                   int levels = 16) const;
  /// Whether a step along `axis` moves to the next element in memory.
  bool isContiguousAlong(LoadOp load, mlir::Value axis) const;

  /// Visits, once each, `roots` and the kernel's values that they are made
  /// from. `visit` returns whether to look at the value's operands.
  void walkBack(mlir::ValueRange roots,
                llvm::function_ref<bool(mlir::Value)> visit) const;
  /// Whether `test` holds for any of the values that `walkBack` would visit.
  bool anyBehind(mlir::ValueRange roots,
                 llvm::function_ref<bool(mlir::Value)> test) const;
  /// Whether any of `values` is made from the result of one of `Ops`.
  template <typename... Ops>
  bool uses(mlir::ValueRange values) const {
    return anyBehind(values, [](mlir::Value part) {
      return llvm::isa_and_nonnull<Ops...>(part.getDefiningOp());
    });
  }

private:
  llvm::ArrayRef<int32_t> getRoles() const;

  mlir::Operation *kernel;
  mutable llvm::DenseMap<mlir::Value, Set> known;
};

} // namespace attn::kernel

#endif // ATTN_KERNEL_AXISINFO_H
