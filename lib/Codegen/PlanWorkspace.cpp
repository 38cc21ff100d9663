#include "Codegen/Emitter.h"
#include "Codegen/Passes.h"
#include "Kernel/KernelOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"

using namespace mlir;

namespace attn {

#define GEN_PASS_DEF_PLANWORKSPACE
#include "Codegen/Passes.h.inc"

namespace {

/// Workers' scratch starts on separate pages, so that neither sharing nor the
/// hardware's prefetching moves lines between cores.
constexpr int64_t workerAlignment = 4096;

/// A stretch of the workspace that temporaries use one after another.
struct Slot {
  Expr bytes = 0;
  int64_t lastUse = 0;
  SmallVector<memref::AllocOp> tenants;
};

Expr bytesOf(Emitter &b, memref::AllocOp alloc, int64_t alignment) {
  Type element = alloc.getType().getElementType();
  Expr bytes = element.isIndex() ? 8 : element.getIntOrFloatBitWidth() / 8;
  for (int64_t extent : alloc.getType().getShape())
    if (ShapedType::isStatic(extent))
      bytes = bytes * extent;
  for (Value extent : alloc.getDynamicSizes())
    bytes = bytes * b(extent);
  return roundUp(bytes, alignment);
}

/// The function's own ops that use a temporary, or something made from it such
/// as its address. The ops of a `loop` stand for themselves.
SmallVector<Operation *> findUsers(memref::AllocOp alloc,
                                   Block *loop = nullptr) {
  SetVector<Operation *> found;
  found.insert(alloc);
  for (size_t next = 0; next < found.size(); ++next)
    for (Operation *user : found[next]->getUsers()) {
      Operation *inLoop = loop ? loop->findAncestorOpInBlock(*user) : nullptr;
      found.insert(inLoop ? inLoop
                          : alloc->getBlock()->findAncestorOpInBlock(*user));
    }
  return SmallVector<Operation *>(found.getArrayRef().drop_front());
}

/// The trips of a loop over blocks differ only in their offsets, so its sizes
/// and its temporaries can be had ahead of it. There is at least one trip.
void hoistSizes(scf::ForOp blocks) {
  moveLoopInvariantCode(
      &blocks.getRegion(),
      [&](Value value, Region *) {
        return blocks.isDefinedOutsideOfLoop(value);
      },
      [](Operation *op, Region *) {
        return op->getNumResults() > 0 &&
               (isa<memref::AllocOp>(op) || isMemoryEffectFree(op));
      },
      [&](Operation *op, Region *) { op->moveBefore(blocks); });
}

/// Moves the launches, and all else that needs a temporary, behind the
/// arithmetic on sizes. Gives the op that the workspace must come before.
Operation *sinkLaunches(Block &body) {
  DenseSet<Operation *> late;
  for (auto alloc : body.getOps<memref::AllocOp>())
    late.insert_range(findUsers(alloc));
  SmallVector<Operation *> moved;
  for (Operation &op : body)
    // An op with regions and no results is a launch, or holds some.
    if (late.contains(&op) || isa<func::CallOp>(op) ||
        (op.getNumRegions() && !op.getNumResults()))
      moved.push_back(&op);
  for (Operation *op : moved)
    op->moveBefore(body.getTerminator());
  return moved.empty() ? body.getTerminator() : moved.front();
}

/// Numbers the function's ops, and those of its loops over blocks, in order.
class Timeline {
public:
  explicit Timeline(Block &body) {
    int64_t now = 0;
    for (Operation &op : body) {
      int64_t start = now++;
      if (auto blocks = dyn_cast<scf::ForOp>(op))
        for (Operation &inner : *blocks.getBody()) {
          spans[&inner] = {now, now};
          ++now;
        }
      spans[&op] = {start, now - 1};
    }
  }

  /// From the first launch that uses a temporary to the last.
  std::pair<int64_t, int64_t> findLiveRange(memref::AllocOp alloc) const {
    SmallVector<Operation *> users = findTouches(alloc, nullptr);
    // What only one loop uses is made anew in each trip.
    if (auto blocks = dyn_cast<scf::ForOp>(users.front());
        blocks && users.size() == 1)
      users = findTouches(alloc, blocks.getBody());
    std::pair<int64_t, int64_t> range{INT64_MAX, 0};
    for (Operation *user : users)
      range = {std::min(range.first, spans.at(user).first),
               std::max(range.second, spans.at(user).second)};
    return range;
  }

private:
  /// Taking a temporary's address does not touch it.
  static SmallVector<Operation *> findTouches(memref::AllocOp alloc,
                                              Block *loop) {
    SmallVector<Operation *> users = findUsers(alloc, loop);
    if (!llvm::all_of(users, isMemoryEffectFree))
      llvm::erase_if(users, isMemoryEffectFree);
    return users;
  }

  DenseMap<Operation *, std::pair<int64_t, int64_t>> spans;
};

SmallVector<Slot> shareSlots(Emitter &b, Block &body, int64_t alignment) {
  struct Tenancy {
    memref::AllocOp alloc;
    int64_t first, last;
  };
  Timeline timeline(body);
  SmallVector<Tenancy> temporaries;
  for (memref::AllocOp alloc : body.getOps<memref::AllocOp>()) {
    if (alloc->use_empty())
      continue;
    auto [first, last] = timeline.findLiveRange(alloc);
    temporaries.push_back({alloc, first, last});
  }
  std::ranges::sort(temporaries, {}, &Tenancy::first);
  SmallVector<Slot> slots;
  for (auto [alloc, first, last] : temporaries) {
    Slot *slot = llvm::find_if(slots, [first = first](const Slot &its) {
      return its.lastUse < first;
    });
    if (slot == slots.end())
      slot = &slots.emplace_back();
    slot->bytes = max(slot->bytes, bytesOf(b, alloc, alignment));
    slot->lastUse = last;
    slot->tenants.push_back(alloc);
  }
  return slots;
}

void placeAt(Emitter &b, memref::AllocOp alloc, Value workspace,
             const Expr &offset) {
  Value start = b.value(offset);
  alloc.replaceAllUsesWith(memref::ViewOp::create(b, alloc.getType(), workspace,
                                                  start,
                                                  alloc.getDynamicSizes())
                               .getResult());
  alloc.erase();
}

void planWorkspace(func::FuncOp function, int64_t alignment) {
  Block &body = function.front();
  llvm::for_each(body.getOps<scf::ForOp>(), hoistSizes);
  auto launches = kernel::getKernels<kernel::LaunchOp>(function);
  Emitter b(function.getLoc(), function.getContext());
  b.setInsertionPoint(sinkLaunches(body));

  SmallVector<std::pair<memref::AllocOp, Expr>> temporaries, scratch;
  Expr shared = 0, perWorker = 0;
  for (const Slot &slot : shareSlots(b, body, alignment)) {
    for (memref::AllocOp alloc : slot.tenants)
      temporaries.emplace_back(alloc, shared);
    shared = shared + slot.bytes;
  }
  for (kernel::LaunchOp launch : launches) {
    Expr offset = 0;
    for (auto alloc : launch.getBody()->getOps<memref::AllocOp>()) {
      scratch.emplace_back(alloc, offset);
      offset = offset + bytesOf(b, alloc, alignment);
    }
    perWorker = max(perWorker, roundUp(offset, workerAlignment));
  }

  Expr total = shared + perWorker * b(kernel::WorkersOp::create(b));
  Value workspace = kernel::WorkspaceOp::create(
      b, MemRefType::get(ShapedType::kDynamic, b.getI8Type()), b.value(total));
  for (auto &[alloc, offset] : temporaries)
    placeAt(b, alloc, workspace, offset);
  for (auto &[alloc, offset] : scratch) {
    b.setInsertionPointAfter(alloc);
    Expr worker = b(alloc->getBlock()->getArgument(1));
    placeAt(b, alloc, workspace, shared + worker * perWorker + offset);
  }
}

struct PlanWorkspacePass : impl::PlanWorkspaceBase<PlanWorkspacePass> {
  using Base::Base;

  void runOnOperation() override {
    if (!llvm::isPowerOf2_64(alignment)) {
      getOperation().emitError("the alignment must be a power of two");
      return signalPassFailure();
    }
    if (!getOperation().isExternal())
      planWorkspace(getOperation(), alignment);
  }
};

} // namespace
} // namespace attn
