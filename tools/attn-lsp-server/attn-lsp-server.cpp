#include "Graph/GraphOps.h"

#include "mlir/Tools/mlir-lsp-server/MlirLspServerMain.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  registry.insert<attn::graph::GraphDialect>();
  return mlir::failed(mlir::MlirLspServerMain(argc, argv, registry));
}
