#ifndef ATTN_CODEGEN_TASK_H
#define ATTN_CODEGEN_TASK_H

#include "Codegen/Evaluator.h"

namespace attn {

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

/// Attributes that carry `Loops` on a linalg op.
inline constexpr llvm::StringLiteral vectorDimName = "cpu.vector_dim",
                                     lanesName = "cpu.lanes",
                                     stepsName = "cpu.steps",
                                     idempotentName = "cpu.idempotent",
                                     unrolledDimsName = "cpu.unrolled_dims";

/// Values of a kernel's body that wait in scratch.
using Staged = llvm::SmallDenseMap<mlir::Value, Tile, 4>;

class Point;

/// The body of a `kernel.launch` that is being made from a loop or a sweep.
/// The emitter stays inside the body for as long as this object lives.
class Task {
public:
  Task(Emitter &b, const kernel::Axes &axes, const Expr &count);
  ~Task() { b.setInsertionPointAfter(launch); }
  Task(const Task &) = delete;
  Task &operator=(const Task &) = delete;

  Expr getNumber() const { return b(launch->getRegion(0).getArgument(0)); }

  Expr getWorker() const { return b(launch->getRegion(0).getArgument(1)); }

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
  void fill(const Loops &loops, const Tile &tile, const Expr &value);

  Emitter &b;
  const kernel::Axes &axes;

private:
  mlir::Operation *launch;
  Evaluator ownUniforms, *uniforms = &ownUniforms;
};

/// One iteration of a `linalg.generic` that is being built.
class Point : public Evaluator {
public:
  Expr read(const Tile &tile);
  void write(const Tile &tile, const Expr &value);
  /// Replaces an element. Loops that the tile lacks become reductions.
  void update(const Tile &tile, llvm::function_ref<Expr(Expr)> change);

  /// This iteration's position in a role's group.
  Expr position(Role role);

private:
  friend class Task;
  struct Operand {
    Tile tile;
    mlir::Value argument, yielded;
  };

  Point(Task &task, const Loops &loops, const Staged &staged)
      : Evaluator(task.b, task.axes, &task.getUniforms()), loops(loops),
        staged(staged) {}
  void supply(mlir::Value value) override;
  void bindAxis(mlir::Value axis);

  const Loops &loops;
  const Staged &staged;
  mlir::Block *block = nullptr;
  llvm::SmallVector<Operand> inputs, outputs;
};

} // namespace attn

#endif // ATTN_CODEGEN_TASK_H
