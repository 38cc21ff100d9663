#include "Compiler/Origins.h"

using namespace mlir;

namespace attn {

static constexpr StringLiteral attributeName = "origin";

void recordOrigins(graph::GraphOp graph) {
  for (Operation &op : graph.getBlock().without_terminator())
    op.setDiscardableAttr(
        attributeName,
        StringAttr::get(op.getContext(), graph::describeLocation(op.getLoc())));
}

void applyOrigins(ModuleOp module) {
  module.walk([](Operation *op) {
    auto origin =
        dyn_cast_or_null<StringAttr>(op->removeDiscardableAttr(attributeName));
    if (!origin)
      return;
    auto [file, digits] = origin.getValue().rsplit(':');
    unsigned line = 0;
    if (digits.getAsInteger(10, line))
      return;
    Location place = FileLineColLoc::get(op->getContext(), file, line, 0);
    SmallVector<std::string> names = graph::getResultNames(op);
    op->walk([&](Operation *inner) { inner->setLoc(place); });
    op->setLoc(graph::withNames(place, llvm::to_vector_of<StringRef>(names)));
  });
}

} // namespace attn
