#include "AOT/AOT.h"
#include "Common/OutputFile.h"
#include "Common/Tool.h"
#include "Compiler/SpecText.h"
#include "Runtime/Fail.h"
#include "attn/abi.h"

#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/Path.h>

namespace attn {
namespace {

namespace cl = llvm::cl;

enum class Output : uint8_t { Object, Assembly, PTX };

struct CompileFlags {
  cl::OptionCategory calls{"Calls"}, machine{"Machine"}, files{"Files"};

  cl::opt<DType> floatType{"float", cl::desc("The type of float inputs"),
                           cl::init(DType::F32), cl::cat(calls),
                           tool::getFloatTypes()};
  cl::list<std::string> types{"types", cl::CommaSeparated, cl::cat(calls),
                              cl::value_desc("k=f16,..."),
                              cl::desc("The types of single inputs")};
  cl::list<std::string> sizes{"sizes", cl::CommaSeparated, cl::cat(calls),
                              cl::value_desc("D=128,..."),
                              cl::desc("The feature sizes, and others to fix")};
  cl::list<std::string> strided{
      "strided", cl::CommaSeparated, cl::cat(calls), cl::value_desc("k,..."),
      cl::desc("Tensors whose last axis may have any stride")};
  cl::opt<unsigned> leadingRank{
      "leading-rank", cl::init(1), cl::cat(calls), cl::value_desc("n"),
      cl::desc("How many axes '...' stands for (default: 1)")};
  cl::list<std::string> gpuScalars{
      "gpu-scalars", cl::CommaSeparated, cl::cat(calls),
      cl::value_desc("index,..."),
      cl::desc("Scalar inputs that are in the GPU's memory")};
  cl::opt<bool> grad{"grad", cl::cat(calls),
                     cl::desc("Also compile the gradient, as NAME_grad")};
  cl::list<std::string> wrt{
      "wrt", cl::CommaSeparated, cl::value_desc("q,k,..."), cl::cat(calls),
      cl::desc("The inputs that --grad differentiates (default: all floats)")};

  cl::opt<std::string> target{"target", cl::init("cpu"), cl::cat(machine),
                              cl::value_desc("name"),
                              cl::desc("cpu (default) or cuda")};
  cl::list<std::string> cpus{
      "cpu", cl::CommaSeparated, cl::value_desc("name,..."), cl::cat(machine),
      cl::desc("LLVM processor names, best first, or 'native'")};
  cl::opt<std::string> architecture{
      "arch", cl::value_desc("name"), cl::cat(machine),
      cl::desc("x86_64 or aarch64: whose default processors to take")};
  cl::opt<std::string> gpu{"gpu", cl::value_desc("name"), cl::cat(machine),
                           cl::desc("A GPU architecture (default: sm_80)")};

  cl::opt<std::string> spec{cl::Positional, cl::Required, cl::desc("SPEC"),
                            cl::cat(files)};
  cl::opt<std::string> output{"o", cl::Required, cl::value_desc("file"),
                              cl::cat(files), cl::desc("The file to write")};
  cl::opt<std::string> header{
      "header", cl::value_desc("file"), cl::cat(files),
      cl::desc("The header of an object file (default: its name with .h)")};
  cl::opt<std::string> name{
      "name", cl::value_desc("function"), cl::cat(files),
      cl::desc("The name in the header (default: the graph's)")};
  cl::opt<Output> emit{
      "emit", cl::desc("What to write"), cl::init(Output::Object),
      cl::cat(files),
      cl::values(clEnumValN(Output::Object, "object", "code to link (default)"),
                 clEnumValN(Output::Assembly, "asm", "the same as assembly"),
                 clEnumValN(Output::PTX, "ptx", "the GPU's code, to read"))};
};

DType parseType(const std::string &name) {
  std::vector<std::string> known;
  for (int type = 0; type <= static_cast<int>(DType::I64); ++type)
    if (known.emplace_back(toString(static_cast<DType>(type))) == name)
      return static_cast<DType>(type);
  fail("unknown type '{}'; the types are {}", name, fmt::join(known, ", "));
}

aot::Promises getPromises(const CompileFlags &flags) {
  if (flags.target != "cpu" && flags.target != "cuda")
    fail("unknown target '{}'; the targets are cpu and cuda",
         flags.target.getValue());
  if (flags.target == "cpu" &&
      (!flags.gpu.empty() || flags.emit == Output::PTX ||
       !flags.gpuScalars.empty()))
    fail("--gpu, --gpu-scalars and --emit ptx need --target cuda");
  if (!flags.grad && !flags.wrt.empty())
    fail("--wrt needs --grad");
  if (flags.leadingRank > ATTN_MAX_RANK)
    fail("--leading-rank is at most {}", int{ATTN_MAX_RANK});

  aot::Promises promises;
  promises.floatType = flags.floatType;
  for (const auto &[name, type] : tool::parseAssignments(flags.types))
    promises.types[name] = parseType(type);
  promises.sizes = tool::parseSizes(flags.sizes);
  promises.strided = {flags.strided.begin(), flags.strided.end()};
  promises.leadingRank = flags.leadingRank;
  if (flags.target == "cuda")
    promises.gpu = flags.gpu.empty() ? "sm_80" : flags.gpu.getValue();
  promises.gpuScalars = {flags.gpuScalars.begin(), flags.gpuScalars.end()};
  return promises;
}

/// Empty if there is to be none.
std::string getHeaderPath(const CompileFlags &flags) {
  if (!flags.header.empty() || flags.emit != Output::Object)
    return flags.header;
  if (tool::OutputFile::isStream(flags.output))
    return "";
  llvm::SmallString<128> path(flags.output);
  llvm::sys::path::replace_extension(path, "h");
  // The user did not name this file, so it may be one that they wrote.
  if (auto old = llvm::MemoryBuffer::getFile(path);
      old && !(*old)->getBuffer().starts_with(aot::headerMark))
    fail("{} is not from attn-compile; give --header to replace it or to name "
         "another file",
         path.c_str());
  return path.c_str();
}

void serve(const CompileFlags &flags) {
  aot::Promises promises = getPromises(flags);
  Diagnostics diagnostics;
  Spec spec(readSpec(flags.spec), flags.spec, diagnostics);
  std::optional<Spec> gradient;
  std::string name =
      flags.name.empty() ? spec.getSignature().name : flags.name.getValue();
  if (flags.grad)
    gradient.emplace(
        spec.derive(Derivative::Gradient, {flags.wrt.begin(), flags.wrt.end()},
                    {}, diagnostics),
        "<derivative of " + spec.getSignature().name + ">", diagnostics);
  promises.checkNames((gradient ? *gradient : spec).getSignature());
  std::vector<aot::KernelPlan> plans{{name, spec, promises}};
  if (gradient)
    plans.emplace_back(name + "_grad", *gradient, promises);

  std::string headerPath = getHeaderPath(flags);
  if (headerPath == flags.output)
    fail("the object file and its header cannot both be {}", headerPath);
  for (const std::string &path : {headerPath, flags.output.getValue()})
    tool::OutputFile::refuseToReplace(path, flags.spec.getValue());
  std::optional<tool::OutputFile> header;
  if (!headerPath.empty())
    header.emplace(headerPath).getStream() << aot::writeHeader(plans);
  tool::OutputFile output(flags.output);

  std::vector<std::string> processors(flags.cpus.begin(), flags.cpus.end());
  if (processors.empty())
    processors =
        aot::getDefaultProcessors(flags.architecture, !promises.gpu.empty());
  output.getStream() << (flags.emit == Output::PTX
                             ? aot::writePTX(plans.back(), diagnostics.text)
                             : aot::writeObject(
                                   plans, processors,
                                   flags.emit == Output::Object
                                       ? llvm::CodeGenFileType::ObjectFile
                                       : llvm::CodeGenFileType::AssemblyFile,
                                   diagnostics.text));
  llvm::errs() << diagnostics.text;
  // Neither may change unless both can.
  if (header)
    header->flush();
  output.commit();
  if (header)
    header->commit();
}

} // namespace
} // namespace attn

int main(int argc, char **argv) {
  return attn::tool::runMain([&] {
    attn::tool::resetFlags();
    static attn::CompileFlags flags; // LLVM keeps pointers to them.
    llvm::cl::ParseCommandLineOptions(argc, argv,
                                      "Compiles a spec ahead of time\n");
    attn::serve(flags);
  });
}
