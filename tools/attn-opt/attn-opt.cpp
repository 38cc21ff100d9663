#include "Common/OutputFile.h"
#include "Common/Tool.h"
#include "Compiler/Pipeline.h"
#include "Compiler/SpecText.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/ToolOutputFile.h"

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  mlir::DialectRegistry registry;
  attn::registerDialects(registry);
  attn::registerPasses();
  auto [inputPath, outputPath] = mlir::registerAndParseCLIOptions(
      argc, argv, "attn's passes, one by one\n", registry);
  auto config = mlir::MlirOptMainConfig::createFromCLOptions();
  // These read no input.
  if (config.shouldShowDialects() || config.shouldListPasses())
    return failed(MlirOptMain(llvm::outs(), nullptr, registry, config));

  if (attn::tool::runMain([&] {
        attn::tool::OutputFile::refuseToReplace(outputPath, inputPath);
      }) != 0)
    return 1;
  std::string error;
  auto input = mlir::openInputFile(inputPath, &error);
  auto output = input ? mlir::openOutputFile(outputPath, &error) : nullptr;
  if (!output) {
    llvm::errs() << error << "\n";
    return 1;
  }
  if (!mlir::isBytecode(*input))
    input = llvm::MemoryBuffer::getMemBufferCopy(
        attn::decodeSpec(input->getBuffer()), input->getBufferIdentifier());
  if (failed(MlirOptMain(output->os(), std::move(input), registry, config)))
    return 1;
  output->keep();
}
