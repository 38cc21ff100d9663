// Checks run before anything writes a result.

#include "Fusion/KernelBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace attn::fusion {

void Function::stage(unsigned number) {
  const Buffer &result = getResult(number);
  const Signature::Parameter &declared = signature.results[number];
  graph::Shape shape;
  SmallVector<Value> extents;
  for (auto [place, axis] : llvm::enumerate(declared.axes)) {
    shape.push_back(axis.size);
    SmallVector<Value> wholes = leadingSizes;
    if (place > 0 || !result.hasLeadingAxes)
      wholes = {getSize(axis.size)};
    for (Value whole : wholes)
      extents.push_back(
          axis.mayBroadcast
              ? splitIfBroadcast(result, extents.size(), whole).first
              : whole);
  }
  if (extents.empty())
    shape.clear();
  Buffer staged =
      allocate({"new " + result.name, shape, "a check comes after it"},
               result.type, extents);
  Value(result.memref).replaceUsesWithIf(staged.memref, [](OpOperand &use) {
    return static_cast<bool>(kernel::Access(use.getOwner()).memref);
  });
  if (Value test = inPlaceTests.lookup(result.memref))
    test.replaceAllUsesWith(
        test.getDefiningOp<arith::SelectOp>().getFalseValue());

  KernelBuilder copy(*this, Form::Loop, op.getLoc());
  Indices indices;
  for (Value extent : extents)
    indices.push_back({{{copy.addAxis(Role::Batch, 1, 'i', extent), 1}}});
  copy.copy(staged, {result.memref}, indices);
  copy.finish();
}

void Function::moveChecksFirst() {
  Footprint needed;
  SmallVector<Operation *> rest;
  for (Operation &step : llvm::reverse(op.front())) {
    if (!isa<kernel::LoopOp, kernel::SweepOp, scf::ForOp>(step))
      continue;
    Footprint own = getFootprint(&step);
    if (own.hasChecks || own.conflictsWith(needed))
      needed.add(own);
    else
      rest.push_back(&step);
  }
  for (Operation *step : llvm::reverse(rest))
    step->moveBefore(getEnd());

  for (unsigned number = 0; number < signature.results.size(); ++number) {
    Value memref = getResult(number).memref;
    if (needed.writes.contains(updatedInputs.lookup_or(memref, memref)))
      stage(number);
  }
}

} // namespace attn::fusion
