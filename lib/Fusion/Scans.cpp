// Scans, and the integer reductions that are built from them.

#include "Fusion/Fuser.h"

using namespace mlir;
using namespace attn::graph;

namespace attn::fusion {

static Expr scan(KernelBuilder &kernel, Reduction kind, const Element &term,
                 Type type, bool reverse, bool exclusive, Value segments = {}) {
  Emitter &b = kernel.b;
  kernel.check(term);
  type = inCall(b, type);
  Expr lowest = type.isFloat() ? Expr(-INFINITY) : Expr(INT64_MIN);
  Expr value = select(term.live, convert(b, term.value, type),
                      kind == Reduction::Sum ? 0 : lowest);
  return b(kernel::ScanOp::create(
      b, kind == Reduction::Sum ? Combiner::Sum : Combiner::Max,
      value.getValue(), segments, reverse, exclusive));
}

void Fuser::emitScan(ScanOp op, const Buffer &buffer) {
  emitKernel(Form::Loop, op, [&](Inliner &inliner) {
    KernelBuilder &kernel = inliner.kernel;
    Indices indices;
    for (auto [axis, size] : llvm::enumerate(shapeOf(op)))
      indices.push_back(
          axis == op.getAxis()
              ? Index{{{kernel.addAxis(Role::Column, size,
                                       op.getLabels()[axis]),
                        size}}}
              : kernel.addAxes(Role::Batch,
                               analysis.getFactors(op.getInput(), axis),
                               op.getLabels()[axis]));
    Value segments;
    if (op.getSegments()) {
      Element begins = inliner.getElement(op.getSegments(), indices);
      kernel.check(begins);
      segments = (begins.value & begins.live).getValue();
    }
    kernel.noteFused(op);
    kernel.store(
        {scan(kernel, op.getKind(), inliner.getElement(op.getInput(), indices),
              typeOf(op).getComputeType(), op.getReverse(), op.getExclusive(),
              segments)},
        buffer, indices);
  });
}

/// Sweeps sum floats, so integers take an exclusive scan that goes one position
/// past the end and stores only there.
void Fuser::emitIntegerReduction(const Contraction &contraction,
                                 const Buffer &buffer) {
  const IndexSpace &space = contraction.space;
  emitKernel(Form::Loop, contraction.result, [&](Inliner &inliner) {
    KernelBuilder &kernel = inliner.kernel;
    Indices labels(space.labels.size());
    for (const IndexSpace::Axis &axis : space.result)
      labels[axis[0]] = kernel.addAxes(Role::Batch, space.labels[axis[0]].size,
                                       space.labels[axis[0]].name);
    IndexSpace::Axes summed{llvm::to_vector<2>(contraction.summed)};
    SizeExpr length = space.getShape(summed).front();
    Expr position = kernel.b(kernel.addAxis(Role::Column, length + 1, 'i'));
    Expr inside = position < kernel.getSize(length);
    labels = kernel.assignLabels(
        space, summed, kernel.makeIndex(position, length, inside), labels);
    Element term =
        inliner.getElement(contraction.operands.front(),
                           KernelBuilder::select(space.operands[0], labels));
    term.live = term.live & inside;
    kernel.noteFused(contraction.result);
    kernel.store({scan(kernel, contraction.kind, term, kernel.b.getI64Type(),
                       /*reverse=*/false, /*exclusive=*/true)},
                 buffer, KernelBuilder::select(space.result, labels), !inside);
  });
}

} // namespace attn::fusion
