#ifndef ATTN_GPU_EMIT_LAUNCH_H
#define ATTN_GPU_EMIT_LAUNCH_H

#include "GPU/Emit/Instructions.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace attn::gpu {

/// A `gpu.launch` in the making. The emitter stays in its body for as long as
/// this object lives.
class Launch {
public:
  /// With `residents`, registers are rationed for so many blocks at a time.
  Launch(Emitter &b, const Expr &blocks, int64_t threads,
         int64_t residents = 0);
  ~Launch();
  Launch(const Launch &) = delete;
  Launch &operator=(const Launch &) = delete;

  /// Gives the address of so much shared memory.
  Expr reserve(int64_t bytes, int64_t alignment);

  /// This thread's number among all, as an index.
  Expr getGlobalThread() const;

  Emitter &b;
  int64_t threads;
  /// All i32.
  Expr thread, block, blocks;

private:
  mlir::gpu::LaunchOp op;
  Expr sharedStart;
  int64_t sharedBytes = 0;
};

} // namespace attn::gpu

#endif // ATTN_GPU_EMIT_LAUNCH_H
