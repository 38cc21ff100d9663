// Pointwise values in memory, and their exclusion.
//
// An excluded element is not stored. The writer and each reader work out the
// value's *support* for themselves: where it may be present, going by positions
// and masks alone. If the scores can exclude more, flags are stored too.

#include "Fusion/Fuser.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace attn::graph;

namespace attn::fusion {

Element Inliner::makeUnknown(Value tensor) {
  return {b(UnrealizedConversionCastOp::create(
                b, typeOf(tensor).getComputeType(), ValueRange())
                .getResult(0))};
}

/// A condition that needs nothing unknown, and holds wherever `exact` does.
static Expr weaken(KernelBuilder &kernel, Value exact,
                   DenseMap<Value, Expr> &known) {
  if (!kernel.axes.uses<UnrealizedConversionCastOp>(exact))
    return kernel.b(exact);
  Operation *op = exact.getDefiningOp();
  if (!isa<arith::AndIOp, arith::OrIOp>(op))
    return true;
  if (!known.contains(exact)) {
    Expr x = weaken(kernel, op->getOperand(0), known),
         y = weaken(kernel, op->getOperand(1), known);
    known[exact] = isa<arith::AndIOp>(op) ? x & y : x | y;
  }
  return known[exact];
}

Inliner::Support Inliner::findSupport(OpResult tensor,
                                      ArrayRef<Index> indices) {
  if (!fuser.analysis.mayBeExcluded(tensor))
    return {true, true};
  Inliner probe(fuser, kernel);
  probe.isProbe = true;
  Expr live = probe.compute(tensor, indices).live;
  if (!live.getValue())
    return {live, true};
  DenseMap<Value, Expr> weakened;
  return {weaken(kernel, live.getValue(), weakened),
          !kernel.axes.uses<UnrealizedConversionCastOp>(live.getValue())};
}

Element Inliner::load(Value tensor, ArrayRef<Index> indices) {
  Element element{kernel.load(fuser.getStored(tensor), indices)};
  if (auto result = dyn_cast<OpResult>(tensor))
    element.live = findSupport(result, indices).holds;
  if (const Buffer *flags = fuser.getFlags(tensor))
    element.live = element.live & kernel.load(*flags, indices);
  return element;
}

void Fuser::emitPointwise(OpResult tensor, const Buffer &buffer) {
  SmallVector<int64_t> columns = plan.findStoredColumns(tensor);
  Form form = columns.empty() ? Form::Loop : Form::Sweep;
  emitKernel(form, tensor, [&](Inliner &inliner) {
    KernelBuilder &kernel = inliner.kernel;
    Indices indices = addAxesOf(kernel, tensor, columns);
    Element element = inliner.computeIn(form, tensor, indices);
    auto [support, isExact] = inliner.findSupport(tensor, indices);
    kernel.store(element, buffer, indices, support);
    if (isExact)
      return;
    Buffer &its = flags[tensor] = function.allocate(
        "presence of " + nameOf(tensor), shapeOf(tensor), DType::Bool);
    kernel.store({kernel.b.constant(element.live, kernel.b.getI1Type())}, its,
                 indices, support);
  });
}

} // namespace attn::fusion
