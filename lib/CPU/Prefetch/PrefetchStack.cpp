#include "CPU/Prefetch/PrefetchStack.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace attn::cpu {

using llvm::divideCeilSigned;

static constexpr int64_t wholePiece = PrefetchOp::whole;

PrefetchStack::PrefetchStack(Task &task, const Sweep &sweep,
                             const Streams &lower, const Streams &upper)
    : task(task), lower(lower), upper(upper), top(task.b, 0),
      topOfLower(task.b, 0) {
  constexpr int64_t largestPiece = 256;
  int64_t longest = 0;
  for (const Streams *streams : {&lower, &upper})
    for (int64_t bytes : streams->getBytes())
      longest = std::max(longest, bytes);
  if (longest == 0)
    return;
  pieceBytes =
      divideCeilSigned(longest, divideCeilSigned(longest, largestPiece));
  for (const Streams *streams : {&lower, &upper})
    bottom += streams->getCapacity() * countPieces(*streams);

  Emitter &b = task.b;
  entries = task.scratch(b.getIndexType(), llvm::NextPowerOf2(bottom));
  // Its own address is sure to be mapped and cached.
  entries.advanced(bottom).store(
      b, b.make<memref::ExtractAlignedPointerAsIndexOp>(entries.getBuffer()));
  top.set(bottom * wholePiece);
  topOfLower.set(bottom * wholePiece);
}

int64_t PrefetchStack::countPieces(const Streams &streams) const {
  int64_t count = 0;
  for (int64_t bytes : streams.getBytes())
    count += divideCeilSigned(bytes, pieceBytes);
  return count;
}

void PrefetchStack::push(const Streams &streams, const Streams::Lines &some,
                         const Expr &onto) const {
  if (streams.empty())
    return top.set(onto);
  const Strip &strip = some.strip;
  int64_t perLine = countPieces(streams);
  Expr first = onto / wholePiece - strip.count * perLine;
  SmallVector<Tile> slots;
  for (int64_t i = 0; i < perLine; ++i)
    slots.push_back(entries.advanced(first + i).along(strip.getRole(), perLine,
                                                      strip.begin));
  streams.forEachLine(task, some, 0, [&](Point &at, ArrayRef<Expr> starts) {
    const Tile *slot = slots.begin();
    for (auto [start, bytes] : llvm::zip(starts, streams.getBytes()))
      for (int64_t offset = 0; offset < bytes; offset += pieceBytes)
        at.write(*slot++,
                 start + std::clamp<int64_t>(bytes - pieceBytes, 0, offset));
  });
  top.set(first * wholePiece);
}

void PrefetchStack::setLower(const Streams::Lines &some) const {
  push(lower, some, bottom * wholePiece);
  topOfLower.set(top.get());
}

void PrefetchStack::setUpper(const Streams::Lines &some) const {
  push(upper, some, min(max(top.get(), topOfLower.get()), bottom * wholePiece));
}

void PrefetchStack::attachTo(ContractOp product) const {
  if (pieceBytes == 0)
    return;
  product.getQueueMutable().assign(entries.getBuffer());
  product.getNextMutable().assign(top.getSlot());
  product.setPieces({{bottom, pieceBytes}});
}

} // namespace attn::cpu
