#ifndef ATTN_GPU_EMIT_THREAD_H
#define ATTN_GPU_EMIT_THREAD_H

#include "GPU/Analysis/Body.h"

namespace attn::gpu {

/// A memref's first byte, and its strides in bytes, all of type i64.
struct Memory {
  Memory(Emitter &b, mlir::Value memref);

  Expr start;
  llvm::SmallVector<Expr> strides;
};

/// Evaluates a kernel's body in a thread: with addresses for memrefs, and in
/// 32 bits where that is enough.
class Thread : public Evaluator {
public:
  Thread(Emitter &b, const Body &body) : Evaluator(b, body), body(body) {}
  /// Inherits what `outer` knows, and its limits.
  explicit Thread(const Thread *outer)
      : Evaluator(outer->b, outer->body, outer), body(outer->body),
        limits(outer->limits), isActive(outer->isActive) {}

  /// Binds a group to a position that may lie past its end. The last position
  /// then stands in, without effects. Gives whether the position is inside.
  Expr bindClamped(const AxisGroup &group, const Expr &position);
  /// Effects take place only where this holds.
  void actOnlyIf(const Expr &holds) { isActive = isActive & holds; }

  Expr getAddress(const Access &access);
  Expr getGuard(const Access &access);

  const Body &body;

protected:
  /// Memory that varies along these axes exists only where `holds`.
  struct Limit {
    Body::Set axes;
    Expr holds;
  };

  void perform(mlir::Operation *op) override;
  virtual bool isInRuns(const Access &access) const { return false; }
  virtual bool isInRows(const Access &access) const { return false; }

  llvm::SmallVector<Limit, 1> limits;

private:
  bool performNarrow(mlir::Operation *op);

  Expr isActive = true;
};

} // namespace attn::gpu

#endif // ATTN_GPU_EMIT_THREAD_H
