#include "Graph/Elementwise.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace attn::graph {

static std::optional<Formula> describeProduct(const IndexSpace &space,
                                              ValueRange operands) {
  if (!space.getSummedLabels().empty())
    return std::nullopt;
  SmallVector<Formula> labels =
      splitResultAxes(space, allIndices(space.result.size()));
  std::optional<Formula> product;
  for (auto [operand, axes] : llvm::zip_equal(operands, space.operands)) {
    Formula factor = Formula::read(operand, selectAxes(space, axes, labels));
    product = product ? *product * factor : factor;
  }
  return product;
}

static Formula readAlong(Value tensor, size_t axis, const Formula &position) {
  SmallVector<Formula> indices = allIndices(typeOf(tensor).getRank());
  indices[axis] = position;
  return Formula::read(tensor, indices);
}

static Formula describePad(PadOp op) {
  Formula position = Formula::index(op.getAxis()) - op.getBefore();
  SmallVector<Formula> inside;
  if (op.getBefore() != 0)
    inside.push_back(position >= 0);
  if (op.getAfter() != 0)
    inside.push_back(position < shapeOf(op.getInput())[op.getAxis()]);
  Formula x = readAlong(op.getInput(), op.getAxis(), position);
  if (inside.empty())
    return x;
  return call("if", allHold(inside), x,
              op.excludes() ? call(excludedName)
                            : Formula::literal(op.getFillAttr()));
}

/// Halves the operands at each level, so that many do not nest deeply.
static Formula describeConcat(ValueRange parts, size_t axis,
                              const SizeExpr &start) {
  Formula index = Formula::index(axis);
  if (parts.size() == 1)
    return readAlong(parts.front(), axis, index - start);
  ValueRange first = parts.take_front(parts.size() / 2);
  SizeExpr middle = start;
  for (Value part : first)
    middle = middle + shapeOf(part)[axis];
  return call("if", index < middle, describeConcat(first, axis, start),
              describeConcat(parts.drop_front(first.size()), axis, middle));
}

std::optional<Formula> describeElement(Operation *op) {
  return llvm::TypeSwitch<Operation *, std::optional<Formula>>(op)
      .Case([](MapOp map) { return Formula::of(map.getBody()); })
      .Case([](MaskOp mask) {
        return call("if", Formula::of(mask.getPredicate()), at(mask.getInput()),
                    mask.excludes() ? call(excludedName)
                                    : Formula::of(mask.getFill()));
      })
      .Case<EinsumOp, RearrangeOp>([](auto its) {
        return describeProduct(its.getIndexSpace(), its->getOperands());
      })
      .Case<DropoutOp, StopGradientOp>(
          [](auto its) { return at(its.getInput()); })
      .Case([](SliceOp slice) {
        return readAlong(slice.getInput(), slice.getAxis(),
                         Formula::index(slice.getAxis()) + slice.getStart());
      })
      .Case(describePad)
      .Case([](ConcatOp concat) {
        return describeConcat(concat.getInputs(), concat.getAxis(), 0);
      })
      .Default(std::nullopt);
}

} // namespace attn::graph
