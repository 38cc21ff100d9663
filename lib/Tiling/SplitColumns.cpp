#include "Codegen/Emitter.h"
#include "Tile/TileProgram.h"
#include "Tiling/Passes.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace attn::tiling {

#define GEN_PASS_DEF_SPLITCOLUMNS
#include "Tiling/Passes.h.inc"

namespace {

/// Where the parts leave one state.
struct StateMemory {
  Value memref;
  SmallVector<Value> indices;
};

} // namespace

static SmallVector<StateMemory> allocateStates(Emitter &b, tile::WalkOp walk,
                                               Value part) {
  kernel::AxisInfo axes(walk->getParentOp());
  SmallVector<StateMemory> memories;
  for (Value init : walk.getInits()) {
    SmallVector<Value> indices{part};
    indices.append(axes.withRole(kernel::Role::Batch));
    indices.append(axes.withRole(kernel::Role::Row));
    llvm::append_range(indices, init.getDefiningOp<tile::InitOp>().getWidth());
    auto extents = llvm::map_to_vector(indices, [&](Value axis) {
      return getAsOpFoldResult(axes.getExtent(axis));
    });
    memories.push_back(
        {memref::AllocOp::create(b, extents, init.getType()), indices});
  }
  return memories;
}

/// Adds a copy of the sweep in which a merge has taken the walk's place.
static void addMergingSweep(Emitter &b, tile::WalkOp original,
                            ArrayRef<StateMemory> memories) {
  IRMapping copies;
  b.setInsertionPointAfter(original->getParentOp());
  auto sweep = cast<kernel::SweepOp>(b.clone(*original->getParentOp(), copies));
  auto walk = cast<tile::WalkOp>(copies.lookup(original.getOperation()));
  b.setInsertionPoint(walk);
  auto states =
      llvm::map_to_vector(memories, [&](const StateMemory &its) -> Value {
        auto indices = llvm::map_to_vector(
            its.indices, [&](Value x) { return copies.lookup(x); });
        return kernel::LoadOp::create(b, its.memref, indices, Value());
      });
  auto merge = tile::MergeOp::create(b, walk.getInits(), states);
  merge.getMerge().takeBody(walk.getMerge());
  walk.replaceAllUsesWith(merge);

  // Of the walk, only `tile.skip` is left, with what it needs of the indices.
  kernel::AxisInfo axes(sweep);
  Block &update = walk.getUpdate().front();
  update.back().erase();
  IRRewriter(b).inlineBlockBefore(&update, walk, walk.getInits());
  walk.erase();
  SmallVector<Operation *> ops = axes.getOps();
  for (Operation *op : llvm::reverse(ops))
    if (isa<tile::RedoOp, tile::ExpectOp>(op) || isOpTriviallyDead(op))
      op->erase();
}

static void splitColumns(tile::WalkOp walk) {
  auto sweep = cast<kernel::SweepOp>(walk->getParentOp());
  Emitter b(sweep.getLoc(), sweep);
  Expr count = b(walk.getParts());
  walk.getPartsMutable().clear();
  if (count.is(1))
    return;

  // The count may still be 1 at run time, and that should cost nothing.
  Expr isWhole = count <= 1;
  kernel::AxisInfo axes(sweep);
  BlockArgument part =
      axes.add(kernel::Role::Part, b.value(select(isWhole, 0, count)),
               NameLoc::get(b.getStringAttr("part")));
  SmallVector<StateMemory> memories = allocateStates(b, walk, part);
  addMergingSweep(b, walk, memories);
  sweep->setOperand(part.getArgNumber(), count.getValue());

  SmallVector<kernel::StoreOp> stores = axes.getOps<kernel::StoreOp>();
  b.setInsertionPointToEnd(sweep.getBody());
  auto branch =
      scf::IfOp::create(b, isWhole.getValue(), /*withElseRegion=*/true);
  for (kernel::StoreOp store : stores)
    store->moveBefore(branch.thenYield());
  b.setInsertionPoint(branch.elseYield());
  for (auto [state, memory] : llvm::zip(walk.getResults(), memories))
    kernel::StoreOp::create(b, state, memory.memref, memory.indices, Value());
}

namespace {

struct SplitColumnsPass : impl::SplitColumnsBase<SplitColumnsPass> {
  void runOnOperation() override {
    SmallVector<tile::WalkOp> walks;
    getOperation().walk([&](tile::WalkOp walk) {
      if (walk.getParts())
        walks.push_back(walk);
    });
    llvm::for_each(walks, splitColumns);
  }
};

} // namespace

} // namespace attn::tiling
