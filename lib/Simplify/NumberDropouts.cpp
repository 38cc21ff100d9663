#include "Simplify/Passes.h"

using namespace mlir;

namespace attn::graph {

/// Whether `graph` is a derivative that was saved before dropouts had streams.
/// It repeats each dropout, and relies on the copies dropping the same
/// elements.
static bool isSavedDerivative(GraphOp graph) {
  auto isDerivedPort = [](Attribute port) {
    StringRef name = cast<StringAttr>(port).getValue();
    return name.starts_with("d_") || name.starts_with("t_") ||
           name.starts_with("saved_");
  };
  StringRef part = graph.getName().rsplit('_').second;
  return graph.getFeatures() &&
         llvm::is_contained({"gradient", "forward", "backward", "tangent"},
                            part) &&
         (llvm::any_of(graph.getInputNames(), isDerivedPort) ||
          llvm::any_of(graph.getResultNames(), isDerivedPort));
}

void migrateDropouts(GraphOp graph) {
  if (!isSavedDerivative(graph))
    return;
  auto dropouts = graph.getBlock().getOps<DropoutOp>();
  if (llvm::none_of(dropouts, std::mem_fn(&DropoutOp::getStream)))
    for (DropoutOp op : dropouts)
      op.setStream(0);
}

void numberDropouts(GraphOp graph) {
  DenseSet<uint64_t> taken;
  for (DropoutOp op : graph.getBlock().getOps<DropoutOp>())
    if (op.getStream())
      taken.insert(*op.getStream());
  uint32_t next = 0;
  for (DropoutOp op : graph.getBlock().getOps<DropoutOp>()) {
    if (op.getStream())
      continue;
    while (taken.contains(next))
      ++next;
    op.setStream(next++);
  }
}

} // namespace attn::graph
