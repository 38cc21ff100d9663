#include "GPU/Emit/Launch.h"

#include "GPU/Passes.h"

using namespace mlir;
using mlir::gpu::LaunchOp;

namespace attn::gpu {

Launch::Launch(Emitter &b, const Expr &blocks, int64_t threads,
               int64_t residents)
    : b(b), threads(threads) {
  Value grid = b.toIndex(blocks).getValue();
  Value one = b.value(1);
  auto launch = LaunchOp::create(b, grid, one, one, b.value(threads), one, one);
  op = launch;
  if (residents > 0)
    op->setAttr(minBlocksName,
                b.getI32IntegerAttr(static_cast<int32_t>(residents)));
  b.setInsertionPointToStart(&launch.getBody().front());
  thread = threadNumber(b);
  block = b.toI32(b(launch.getBlockIds().x));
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
  auto launch = cast<LaunchOp>(op);
  mlir::gpu::TerminatorOp::create(b);
  b.setInsertionPoint(launch);
  launch.getDynamicSharedMemorySizeMutable().assign(
      b.value(sharedBytes, b.getI32Type()));
  b.setInsertionPointAfter(launch);
}

} // namespace attn::gpu
