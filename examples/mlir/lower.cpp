// Counts the einsums of a spec, and prints its tile program.

#include <FrontEnd/FrontEnd.h>
#include <Graph/GraphOps.h>
#include <mlir/Parser/Parser.h>

int main(int argc, char **argv) {
  if (argc != 2)
    return 2;
  mlir::DialectRegistry registry;
  attn::registerFrontEndDialects(registry);
  mlir::MLIRContext context(registry);
  auto module = mlir::parseSourceFile<mlir::ModuleOp>(argv[1], &context);
  if (!module)
    return 1;

  int einsums = 0;
  module->walk([&](attn::graph::EinsumOp) { ++einsums; });
  llvm::outs() << "// einsums: " << einsums << "\n";

  mlir::PassManager passes(&context);
  attn::SpecOptions options;
  attn::addToLinalgPasses(passes, options);
  if (failed(passes.run(*module)))
    return 1;
  module->print(llvm::outs());
}
