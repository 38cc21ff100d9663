#include "Fusion/Orders.h"

#include "Codegen/Rounding.h"

using namespace mlir;

namespace attn::fusion {

static constexpr StringLiteral sourceName = "source";

void Orders::noteDot(kernel::DotOp dot, Value contraction, bool isExchanged) {
  dot->setDiscardableAttr(sourceName,
                          Builder(dot).getI64IntegerAttr(std::ssize(sources)));
  sources.emplace_back(contraction, isExchanged);
}

/// The finest float type among the inputs that a hint names, or null.
static Type findFinestType(Attribute hint,
                           const DenseMap<Attribute, Type> &inputs) {
  auto names = dyn_cast_if_present<ArrayAttr>(hint);
  FloatType finest;
  for (Attribute name : names ? names.getValue() : ArrayRef<Attribute>())
    if (auto type = dyn_cast_if_present<FloatType>(inputs.lookup(name)))
      if (!finest || type.getFPMantissaWidth() > finest.getFPMantissaWidth())
        finest = type;
  return finest;
}

void Orders::settle(graph::GraphOp graph, Function &function) {
  Operation *body = function.getEnd()->getParentOp();
  llvm::MapVector<Value, SmallVector<std::pair<kernel::DotOp, bool>>> dots;
  body->walk([&](kernel::DotOp dot) {
    auto place = cast<IntegerAttr>(dot->removeDiscardableAttr(sourceName));
    auto [contraction, isExchanged] = sources[place.getInt()];
    dots[contraction].emplace_back(dot, isExchanged);
  });

  DenseMap<Attribute, Type> inputs;
  for (auto [number, name] : llvm::enumerate(graph.getInputNames()))
    inputs[name] = getElementTypeOrSelf(function.getInput(number).memref);
  for (auto &[contraction, copies] : dots) {
    Attribute hint = contraction.getDefiningOp()->getAttr(graph::orderedHint);
    if (!hint && copies.size() == 1)
      continue;
    Type precision = findFinestType(hint, inputs);
    for (auto [dot, isExchanged] : copies) {
      dot.setOrdered(true);
      dot.setExchanged(isExchanged);
      if (precision)
        dot.setPrecision(precision);
    }
  }
  roundRepeatableProducts(body);
}

} // namespace attn::fusion
