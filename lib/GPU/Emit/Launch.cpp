#include "GPU/Emit/Launch.h"

#include "GPU/Passes.h"

using namespace mlir;

namespace attn::gpu {

Launch::Launch(Emitter &b, const Expr &blocks, int64_t threads,
               int64_t residents)
    : b(b), threads(threads) {
  Value grid = b.toIndex(blocks).getValue();
  Value one = b.value(1);
  op = mlir::gpu::LaunchOp::create(b, grid, one, one, b.value(threads), one,
                                   one);
  if (residents > 0)
    op->setAttr(minBlocksName,
                b.getI32IntegerAttr(static_cast<int32_t>(residents)));
  b.setInsertionPointToStart(&op.getBody().front());
  thread = threadNumber(b);
  block = b.toI32(b(op.getBlockIds().x));
  this->blocks = b.toI32(b(grid));
  sharedStart = sharedMemoryStart(b);
}

Expr Launch::reserve(int64_t bytes, int64_t alignment) {
  int64_t offset = llvm::divideCeilSigned(sharedBytes, alignment) * alignment;
  sharedBytes = offset + bytes;
  return sharedStart + offset;
}

Expr Launch::getGlobalThread() const {
  return b.toIndex(block) * threads + b.toIndex(thread);
}

Launch::~Launch() {
  mlir::gpu::TerminatorOp::create(b);
  b.setInsertionPoint(op);
  op.getDynamicSharedMemorySizeMutable().assign(
      b.value(sharedBytes, b.getI32Type()));
  b.setInsertionPointAfter(op);
}

} // namespace attn::gpu
