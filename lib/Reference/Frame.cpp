#include "Reference/Frame.h"

using namespace mlir;

namespace attn::reference {

int64_t Frame::evaluate(const Size &size) const {
  if (std::optional<int64_t> value = size.evaluate(sizes))
    return *value;
  throw RunError("the size " + size.str() + " does not fit in 64 bits");
}

Tensor &Frame::define(Value value) {
  Extents shape;
  for (const Size &size : graph::shapeOf(value))
    shape.push_back(evaluate(size));
  bool isReal = !graph::typeOf(value).getElementType().isInteger();
  return *(tensors[value] = std::make_unique<Tensor>(shape, isReal));
}

uint32_t Frame::addFaults(Operation *op, Value tensor) {
  uint32_t first = faultMessages.size() + 1;
  StringRef sigil = isa<BlockArgument>(tensor) ? "" : "%";
  for (unsigned axis : llvm::seq(graph::typeOf(tensor).getRank()))
    faultMessages.push_back(describeProblem(
        op, "an index into axis " + Twine(axis) + " of " + sigil +
                graph::nameOf(tensor).substr(1) + " is out of range"));
  return first;
}

Element Frame::observe(Element element) const {
  element = element.orZero();
  if (element.fault)
    throw RunError(faultMessages[element.fault - 1]);
  return element;
}

std::string describeProblem(Operation *op, const Twine &problem) {
  std::string where = graph::describeLocation(op->getLoc());
  return (where + (where.empty() ? "" : ": ") + problem + " in " +
          graph::nameOf(op->getResult(0)))
      .str();
}

} // namespace attn::reference
