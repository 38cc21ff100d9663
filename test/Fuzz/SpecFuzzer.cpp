// Any text is refused with a message or is a spec, which prints as text that
// parses again. A spec can be run by the reference interpreter, and so can its
// derivatives.

#include "Compiler/Spec.h"
#include "Compiler/SpecText.h"
#include "Context.h"
#include "Simplify/Passes.h"
#include "attn-run/Check.h"
#include "attn-run/RandomInputs.h"
#include "attn/Error.h"

#include "mlir/Parser/Parser.h"
#include "llvm/Support/xxhash.h"

using namespace attn;

static mlir::OwningOpRef<mlir::ModuleOp> parse(const std::string &text,
                                               mlir::MLIRContext &context) {
  // A context remembers the graphs of each file.
  static size_t files = 0;
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(
      llvm::MemoryBuffer::getMemBufferCopy(text, std::to_string(files++)), {});
  if (failed(checkSourceLimits(sources, context)))
    return nullptr;
  return mlir::parseSourceFile<mlir::ModuleOp>(sources, &context);
}

static void interpret(const Kernel &kernel) {
  const Signature &signature = kernel.signature();
  SizeValues sizes;
  for (const std::string &name : signature.sizes)
    sizes[name] = 2;
  std::vector<std::optional<Tensor>> tensors(signature.inputs.size());
  run::makeUpInputs(signature, sizes, DType::F32, /*seed=*/0, tensors);
  std::vector<Argument> inputs;
  inputs.reserve(tensors.size());
  for (const std::optional<Tensor> &tensor : tensors)
    inputs.emplace_back(*tensor);
  // A spec may ask for any amount of work. This samples the larger ones.
  run::runReference(kernel, inputs, signature.name, /*steps=*/2e4);
}

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  fuzz::Context context;
  std::string text = decodeSpec({data, size}), printed;
  mlir::OwningOpRef<mlir::ModuleOp> module = parse(text, context.get());
  if (!module || failed(graph::inlineCalls(*module))) {
    context.expectReport();
    return 0;
  }
  llvm::raw_string_ostream stream(printed);
  graph::getEntry(*module)->print(
      stream, mlir::OpPrintingFlags().useLocalScope().assumeVerified());
  if (!parse(printed, context.get()))
    context.expectReport("limit");

  // The rest takes hundreds of times as long, so it is for a few of the specs.
  uint64_t lot = llvm::xxh3_64bits(text) % 256;
  if (lot > 1 || size > 600)
    return 0;
  try {
    Kernel kernel =
        compile(text, {.target = Target::Reference, .cache = false});
    interpret(kernel);
    interpret(lot == 0 ? kernel.gradient() : kernel.tangent());
  } catch (const Error &) { // NOLINT(bugprone-empty-catch)
  }
  return 0;
}
