#include "Compiler/Registry.h"

#include "Graph/GraphOps.h"
#include "Simplify/Passes.h"

namespace attn {

void registerDialects(mlir::DialectRegistry &registry) {
  registry.insert<graph::GraphDialect>();
}

void registerPasses() { graph::registerSimplifyPasses(); }

} // namespace attn
