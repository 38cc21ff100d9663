// Scatters, and the results that are summed where an input broadcasts.

#include "Fusion/Fuser.h"

using namespace mlir;
using namespace attn::graph;

namespace attn::fusion {

void Fuser::emitScatter(ScatterOp op, const Buffer &buffer) {
  emitKernel(Form::Loop, op, [&](Inliner &inliner) {
    KernelBuilder &kernel = inliner.kernel;
    kernel.store({kernel.b.constant(0, kernel.b.getRealType())}, buffer,
                 addAxesOf(kernel, op));
  });

  Value source = op.getSource();
  SmallVector<int64_t> columns = analysis.findColumns(source);
  Form form = columns.empty() ? Form::Loop : Form::Sweep;
  emitKernel(form, op, [&](Inliner &inliner) {
    KernelBuilder &kernel = inliner.kernel;
    Indices indices = addAxesOf(kernel, source, columns);
    Element term = form == Form::Loop ? inliner.getElement(source, indices)
                                      : inliner.getInBody(source, indices);
    Element positioning;
    Indices position = inliner.evaluateSubscripts(op.getPosition(), source,
                                                  indices, op, positioning);
    term.live = term.live & positioning.isPresent();
    kernel.noteFused(op);
    kernel.scatterAdd(term, buffer, position);
  });
}

/// Only the call knows which axes broadcast, so each that may is split in two:
/// one part that the result has and one that is summed. One of them has size 1.
void Fuser::emitBroadcastResult(unsigned number) {
  Value tensor = graph.getOutputs()[number];
  unsigned input = graph.getLikeInput(number).getArgNumber();
  Buffer result = function.getResult(number);
  Buffer whole =
      allocateFor(tensor, "the call says along which axes to sum it");
  emitInto(tensor, whole);

  emitKernel(Form::Sweep, tensor, [&](Inliner &inliner) {
    KernelBuilder &kernel = inliner.kernel;
    Indices kept, all;
    for (auto [axis, size] : llvm::enumerate(shapeOf(tensor))) {
      bool isLeading = axis == 0 && result.hasLeadingAxes;
      SmallVector<Value> extents{function.getSize(size)};
      if (isLeading)
        extents.assign(function.getLeadingSizes());
      Expr position = kernel.b.constant(0, kernel.b.getIndexType());
      for (Value extent : extents) {
        auto [own, summed] =
            graph.mayBroadcast(input, axis)
                ? function.splitIfBroadcast(result, kept.size(), extent)
                : std::pair(extent, Value());
        SizeExpr named = extents.size() == 1 || extent == extents[0] ? size : 1;
        Value index = kernel.addAxis(Role::Row, named, 'i', own);
        kept.push_back({{{index, named}}});
        position = position * kernel.b(extent) + kernel.b(index);
        if (summed)
          position = position + kernel.b(kernel.addSummedTwin(summed));
      }
      all.push_back(kernel.makeIndex(position, size, true));
    }
    auto sums = kernel.accumulate(Combiner::Sum, {kernel.load(whole, all)});
    Buffer flat = result;
    flat.hasLeadingAxes = false;
    kernel.store({kernel.b(sums.getTotal())}, flat, kept);
  });
}

} // namespace attn::fusion
