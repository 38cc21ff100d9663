#ifndef ATTN_CPU_EMIT_TASK_H
#define ATTN_CPU_EMIT_TASK_H

#include "Codegen/Evaluator.h"
#include "Codegen/Generic.h"

namespace attn::cpu {

/// The loops of one linalg op, outermost first, and how to vectorize them.
struct Loops {
  llvm::SmallVector<Strip, 3> strips;
  /// The role that runs along vector lanes, and how many of them to use.
  Role vector;
  int64_t lanes;
  /// Roles with small constant counts, to be kept in registers.
  llvm::SmallVector<Role, 2> unrolled = {};
  /// How many iterations of the innermost loop to do in each trip.
  int64_t steps = 1;
  /// Whether an iteration may run twice, so that vectors can overlap.
  bool isIdempotent = false;
};

/// Cuts `strip` wherever the last axis starts again, so that vector code needs
/// no division and can see that its loads are contiguous.
void forEachRun(Emitter &b, const Strip &strip,
                llvm::function_ref<void(const Strip &)> body);

/// Clones what `value` is made from in `from` to the emitter's position.
mlir::Value cloneOutOf(Emitter &b, mlir::Region &from, mlir::Value value);

/// Attributes that carry `Loops` on a linalg op.
inline constexpr llvm::StringLiteral vectorDimName = "cpu.vector_dim",
                                     lanesName = "cpu.lanes",
                                     stepsName = "cpu.steps",
                                     idempotentName = "cpu.idempotent",
                                     unrolledDimsName = "cpu.unrolled_dims";

/// Values of a kernel's body that wait in scratch.
using Staged = llvm::SmallDenseMap<mlir::Value, Tile, 4>;

class Point;

/// Emits the code of one task of a `kernel.launch`, for a loop or a sweep.
class Task {
public:
  Task(Emitter &b, const kernel::AxisInfo &axes)
      : b(b), axes(axes), ownUniforms(b, axes) {}
  Task(const Task &) = delete;
  Task &operator=(const Task &) = delete;

  /// Emits a launch of `count` tasks. `body` also gets the task's number.
  static void launch(Emitter &b, const kernel::AxisInfo &axes,
                     const Expr &count,
                     llvm::function_ref<void(Task &, Expr)> body);
  Expr getWorker() const { return b(getLaunch().getBody()->getArgument(1)); }

  /// Memory of this worker's own. `elements` must not depend on the task.
  Tile scratch(mlir::Type element, const Expr &elements);
  /// A few elements that are meant to stay in registers.
  Tile registers(mlir::Type element, int64_t elements);

  /// Fixes the batch axes for the rest of the task.
  void enterBatch(const AxisGroup &batch, const Expr &position);
  /// Fixes them otherwise for just what `body` emits.
  void inBatch(const AxisGroup &batch, const Expr &position,
               llvm::function_ref<void()> body);
  /// A value that varies along batch axes only.
  Expr uniform(mlir::Value value) const { return uniforms->find(value); }
  const Evaluator &getUniforms() const { return *uniforms; }

  /// Emits a `linalg.generic` whose operands are the tiles that `body` touches.
  void generic(const Loops &loops, const Staged &staged,
               llvm::function_ref<void(Point &)> body);
  void generic(const Loops &loops, llvm::function_ref<void(Point &)> body) {
    generic(loops, Staged(), body);
  }
  /// Like `generic`, for a body that uses the vector role's indices.
  void genericInRuns(const Loops &loops, const Staged &staged,
                     llvm::function_ref<void(Point &)> body);
  void genericInRuns(const Loops &loops,
                     llvm::function_ref<void(Point &)> body) {
    genericInRuns(loops, Staged(), body);
  }
  void fill(const Loops &loops, const Tile &tile, const Expr &value);
  /// Copies `from`, which is contiguous along `second`, to `to`, which is
  /// contiguous along `first`. Both strips are rounded up to whole vectors.
  void transpose(int64_t lanes, const Strip &first, const Strip &second,
                 const Tile &from, const Tile &to);

  Emitter &b;
  const kernel::AxisInfo &axes;

private:
  kernel::LaunchOp getLaunch() const {
    return b.getBlock()->getParent()->getParentOfType<kernel::LaunchOp>();
  }

  Evaluator ownUniforms, *uniforms = &ownUniforms;
};

/// One iteration of a `linalg.generic` that is being built.
class Point : public Evaluator {
public:
  Expr read(const Tile &tile);
  void write(const Tile &tile, const Expr &value);
  /// Replaces an element. Loops that the tile lacks become reductions.
  void update(const Tile &tile, llvm::function_ref<Expr(Expr)> change);
  /// `tile = tile * rescale + term`, where `rescale` is optional.
  void add(const Tile &tile, const Expr &term, const Tile *rescale = nullptr) {
    update(tile, [&](const Expr &sum) {
      return (rescale ? sum * read(*rescale) : sum) + term;
    });
  }
  void reduce(mlir::arith::AtomicRMWKind kind, const Tile &tile,
              const Expr &term) {
    update(tile,
           [&](const Expr &before) { return combine(kind, term, before); });
  }

  /// This iteration's position in a role's group.
  Expr position(Role role);

private:
  friend class Task;
  Point(Task &task, const Loops &loops, const Staged &staged)
      : Evaluator(task.b, task.axes, &task.getUniforms()), loops(loops),
        staged(staged), generic(b) {}
  void supply(mlir::Value value) override;
  void bindAxis(mlir::Value axis);

  const Loops &loops;
  const Staged &staged;
  GenericBuilder generic;
  llvm::SmallVector<Tile> inputs, outputs;
};

} // namespace attn::cpu

#endif // ATTN_CPU_EMIT_TASK_H
