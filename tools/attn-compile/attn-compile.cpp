#include "Common/OutputFile.h"
#include "Common/Tool.h"
#include "Compiler/Spec.h"
#include "Runtime/Fail.h"

#include <llvm/Support/MemoryBuffer.h>

namespace attn {
namespace {

namespace cl = llvm::cl;

struct Flags {
  cl::opt<std::string> spec{cl::Positional, cl::Required, cl::desc("SPEC")};
  cl::opt<DType> floatType{
      "float", cl::desc("The type of float tensors"), cl::init(DType::F32),
      cl::values(clEnumValN(DType::F32, "f32", "single (default)"),
                 clEnumValN(DType::BF16, "bf16", "bfloat16"),
                 clEnumValN(DType::F16, "f16", "half"))};
  cl::list<std::string> sizes{"sizes", cl::CommaSeparated,
                              cl::value_desc("D=128,..."),
                              cl::desc("Fix these sizes")};
  cl::opt<std::string> cpu{"cpu", cl::value_desc("name"),
                           cl::desc("Compile for this LLVM processor")};
  cl::opt<std::string> output{"o", cl::Required, cl::value_desc("file"),
                              cl::desc("The file to write")};
};

void serve(int argc, char **argv) {
  tool::resetFlags();
  static Flags flags; // LLVM keeps pointers to them.
  cl::ParseCommandLineOptions(argc, argv, "Compiles a spec ahead of time\n");

  auto file = llvm::MemoryBuffer::getFile(flags.spec);
  if (!file)
    fail("cannot read {}: {}", flags.spec.getValue(),
         file.getError().message());
  Diagnostics diagnostics;
  std::unique_ptr<Spec> spec =
      Spec::parse((*file)->getBuffer(), flags.spec, diagnostics);
  if (!spec)
    throw Error(diagnostics.text);

  const Signature &signature = spec->getSignature();
  Specialization facts;
  for (const auto *list : {&signature.inputs, &signature.results})
    for (const Signature::Parameter &tensor : *list)
      facts.tensors.push_back({tensor.type.value_or(flags.floatType), true});
  facts.sizes = tool::parseSizes(flags.sizes);
  facts.leadingRank = llvm::is_contained(signature.sizes, Size::leading);

  std::optional<std::string> code = spec->emit(facts, flags.cpu, diagnostics);
  if (!code)
    throw Error(diagnostics.text);
  llvm::errs() << diagnostics.text;
  tool::OutputFile output(flags.output);
  output.getStream() << *code;
  output.commit();
}

} // namespace
} // namespace attn

int main(int argc, char **argv) {
  return attn::tool::runMain([&] { attn::serve(argc, argv); });
}
