// Updates write into their result, which may be the memory of their input.

#include "Fusion/Fuser.h"
#include "Kernel/KernelOps.h"

using namespace mlir;
using namespace attn::graph;

namespace attn::fusion {

void Fuser::emitCopy(Value tensor, const Buffer &from, const Buffer &to) {
  emitKernel(Form::Loop, tensor, [&](Inliner &inliner) {
    KernelBuilder &kernel = inliner.kernel;
    // An axis of one position, or none if the call updates in place.
    Value needed = kernel.addAxis(Role::Batch, 1, 'n');
    Indices indices = addAxesOf(kernel, tensor);
    Value extent = kernel.axes.getExtent(needed);
    if (!from.memref.getDefiningOp() && !to.memref.getDefiningOp())
      kernel.axes.getKernel()->setOperand(
          0, function.getSizeUnlessSame(extent, from, to));

    kernel.copy(from, to, indices);
  });
}

/// Where an input could be read after it is overwritten, readers get a copy.
void Fuser::snapshotUpdatedInputs() {
  auto updates = llvm::to_vector(graph.getBlock().getOps<UpdateOp>());
  for (BlockArgument input : graph.getInputs()) {
    auto chain = llvm::filter_to_vector(
        updates, [&](UpdateOp op) { return op.getUpdatedInput() == input; });
    if (chain.empty() || input.hasOneUse())
      continue;
    auto isOnlyPassedOn = [](UpdateOp op) {
      return op->hasOneUse() && llvm::all_of(op->getUses(), [](OpOperand &use) {
               return isa<ReturnOp>(use.getOwner()) ||
                      (isa<UpdateOp>(use.getOwner()) &&
                       use.getOperandNumber() == 0);
             });
    };
    auto readsInput = [&](UpdateOp op) {
      bool reads = dependsOn(op.getSource(), input);
      op.walk([&](ExtractOp x) { reads |= dependsOn(x.getTensor(), input); });
      return reads;
    };
    // One chain that nothing else reads simply runs last.
    if (llvm::all_of(chain, isOnlyPassedOn) &&
        llvm::none_of(updates, readsInput) &&
        llvm::count_if(
            chain, [&](UpdateOp op) { return op.getTarget() == input; }) == 1)
      continue;
    Buffer original = stored[input];
    Buffer snapshot = function.allocate("old " + nameOf(input), shapeOf(input),
                                        original.type);
    emitCopy(input, original, snapshot);
    stored[input] = snapshot;
  }
}

Buffer Fuser::emitUpdate(UpdateOp op) {
  BlockArgument input = op.getUpdatedInput();
  DType type =
      input ? function.getInput(input.getArgNumber()).type : getStorage(op);
  Buffer buffer;
  for (auto [number, output] : llvm::enumerate(graph.getOutputs()))
    if (!buffer.memref && output == op && !graph.getSummedAxes(number) &&
        function.getResult(number).type == type)
      buffer = function.getResult(number);
  if (buffer.memref)
    writtenResults.insert(buffer.memref);
  else
    buffer = function.allocate(nameOf(op), shapeOf(op), type);

  // Earlier updates that nothing else reads share the one copy.
  SmallVector<UpdateOp> chain{op};
  Value target = op.getTarget();
  for (; target.getDefiningOp<UpdateOp>() && target.hasOneUse();
       target = chain.back().getTarget())
    chain.push_back(target.getDefiningOp<UpdateOp>());
  if (auto level = descend(op); !hasFailed) {
    if (input)
      emitCopy(target, getStored(target), buffer);
    else
      emitLoop(target, buffer);
  }
  for (UpdateOp update : llvm::reverse(chain))
    emitWrites(update, buffer);
  return buffer;
}

void Fuser::emitWrites(UpdateOp op, const Buffer &buffer) {
  Value source = op.getSource();
  emitKernel(Form::Loop, op, [&](Inliner &inliner) {
    KernelBuilder &kernel = inliner.kernel;
    Indices indices = addAxesOf(kernel, source);
    Expr writes = true;
    if (!op.getPredicate().empty()) {
      Element predicate = inliner.evaluate(op.getPredicate(), source, indices);
      kernel.check(predicate);
      writes = predicate.value & predicate.live;
    }
    Element positioning;
    Indices positions = inliner.evaluateSubscripts(
        op.getPosition(), source, indices, op.getTarget(), positioning);
    writes = writes & positioning.live;
    Element value = inliner.getElement(source, indices);
    value.absorb({{}, writes});
    positioning.live = writes;
    kernel.check(positioning);
    kernel.noteFused(op);
    kernel.store(value, buffer, positions, writes);
    // Where positions may repeat, the later write must win.
    cast<kernel::LoopOp>(kernel.axes.getKernel())
        .setOrdered(!kernel.isOneToOne(positions));
  });
}

} // namespace attn::fusion
