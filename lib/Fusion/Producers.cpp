// Reading a contraction: from memory, or from a dot in the sweep that reads it.

#include "Fusion/Fuser.h"

using namespace mlir;
using namespace attn::graph;

namespace attn::fusion {

std::optional<Element> Inliner::produce(const Contraction &contraction,
                                        Indices labels) {
  const kernel::AxisInfo &axes = kernel.axes;
  const IndexSpace &space = contraction.space;
  kernel::AxisInfo::Set spans[2];
  for (unsigned side : {0, 1})
    spans[side] =
        kernel.axesOf(KernelBuilder::select(space.operands[side], labels));
  bool hasColumns[] = {(spans[0] & axes.of(Role::Column)) != 0,
                       (spans[1] & axes.of(Role::Column)) != 0};
  bool isAnchor = contraction.result == extraVirtual;
  if ((hasColumns[0] && hasColumns[1]) ||
      (!hasColumns[0] && !hasColumns[1] && !isAnchor))
    return std::nullopt;
  // One side alone makes no more elements than its operand has, so it is better
  // stored than repeated for axes that it lacks.
  if (!contraction.isTwoSided() && !isAnchor &&
      ((axes.of(Role::Batch) | axes.of(Role::Row)) & ~(spans[0] | spans[1])))
    return std::nullopt;
  // Each producer has depth axes of its own, and a kernel only so many.
  if (axes.getBody().getNumArguments() >= kernel::AxisInfo::limit * 3 / 4)
    return std::nullopt;

  SmallVector<Value> depth;
  SizeExpr depthSize = 1;
  for (unsigned label : contraction.summed) {
    labels[label] = kernel.addAxes(
        Role::Depth,
        fuser.analysis.getFactors(space, contraction.operands, label),
        space.labels[label].name);
    depthSize = depthSize * space.labels[label].size;
    for (const Index::RadixDigit &digit : labels[label].digits)
      depth.push_back(digit.value);
  }
  Element sides[2], product;
  for (unsigned side : {0, 1}) {
    sides[side] =
        getElement(contraction.operands[side],
                   KernelBuilder::select(space.operands[side], labels));
    sides[side].value = toReal(b, sides[side].value);
    product.absorb(sides[side]);
  }
  if (axes.varies(product.live.getValue(), Role::Depth))
    return std::nullopt;

  Value row = sides[hasColumns[0]].value.getValue();
  Value column = sides[!hasColumns[0]].value.getValue();
  kernel.moveToBatch(Role::Row, column);
  kernel.noteFused(contraction.result);
  kernel.noteProducts(depthSize);
  producers.push_back(contraction.result);

  auto dot = kernel::DotOp::create(b, row, column, depth, TypeAttr());
  fuser.orders.noteDot(dot, contraction.result, hasColumns[0]);

  // An excluded operand leaves an empty sum, which is not itself excluded.
  Element result{attn::select(product.live, b(dot), 0.0)};
  result.absorb({{}, true, product.faults}, product.live);
  return result;
}

bool Inliner::usesProduct(Value value) const {
  return kernel.axes.anyBehind(value, [&](Value part) {
    return part.getDefiningOp<kernel::DotOp>() || storedProducts.contains(part);
  });
}

Element Inliner::contract(const Contraction &contraction,
                          ArrayRef<Index> indices) {
  Value tensor = contraction.result;
  const IndexSpace &space = contraction.space;
  Indices labels = kernel.assignLabels(space, space.result, indices);
  if (inBody && (tensor == extraVirtual || fuser.mayProduce(tensor)))
    if (std::optional<Element> product = produce(contraction, labels))
      return *product;

  Buffer stored = fuser.getStored(tensor);
  if (const Weighting *partial = fuser.getPartialWeighting(tensor))
    return {kernel.load(stored, indices) *
            getShare(contraction, *partial, labels)};
  return load(tensor, indices);
}

} // namespace attn::fusion
