#include "Reference/Frame.h"

#include "Reference/Evaluator.h"

#include <fmt/format.h>

using namespace mlir;

namespace attn::reference {

int64_t Frame::evaluate(const SizeExpr &size) const {
  if (std::optional<int64_t> value = size.evaluate(sizes))
    return *value;
  throw RunError("the size " + size.str() + " does not fit in 64 bits");
}

Window Frame::getWhole(Value value) const {
  Extents shape;
  for (const SizeExpr &size : graph::shapeOf(value))
    shape.push_back(evaluate(size));
  return Window::whole(shape);
}

void Frame::reset(DenseMap<Value, Window> parts) {
  windows = std::move(parts);
  tensors.clear();
  faultMessages.clear();
  faultsOfIndices.clear();
}

DenseTensor &Frame::define(Value value) {
  bool isReal = !graph::typeOf(value).getElementType().isInteger();
  return *(tensors[value] =
               std::make_unique<DenseTensor>(windows.at(value), isReal));
}

void Frame::withOnly(const Parts &parts, function_ref<void()> body) {
  DenseMap<Value, std::unique_ptr<DenseTensor>> larger;
  for (const auto &[value, window] : parts)
    if (std::unique_ptr<DenseTensor> &tensor = tensors[value];
        window != *tensor)
      larger[value] = std::exchange(
          tensor, std::make_unique<DenseTensor>(tensor->crop(window)));
  body();
  for (auto &[value, tensor] : larger)
    tensors[value] = std::move(tensor);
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

Flagged Frame::locate(const DenseTensor &tensor,
                      ArrayRef<const Flagged *> subscripts,
                      uint32_t firstFault) {
  // Most bad reads are never observed, and each message takes memory.
  constexpr size_t mostNamed = 1 << 16;
  Flagged offset = findOffset(tensor, subscripts, firstFault);
  uint32_t axis = offset.fault - firstFault;
  if (axis >= subscripts.size() || faultsOfIndices.size() >= mostNamed)
    return offset;
  int64_t index = subscripts[axis]->integer;
  auto [entry, isNew] = faultsOfIndices.try_emplace(
      {uint32_t{offset.fault}, index}, faultMessages.size() + 1);
  if (isNew)
    faultMessages.push_back(fmt::format("{}: it is {}, and the size is {}",
                                        faultMessages[offset.fault - 1], index,
                                        tensor.shape[axis]));
  offset.fault = entry->second;
  return offset;
}

Flagged Frame::observe(Flagged element) const {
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
