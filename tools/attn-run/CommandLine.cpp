#include "CommandLine.h"

#include "Common/Tool.h"
#include "Runtime/Fail.h"

#include <cmath>

namespace attn::run {
namespace {

namespace cl = llvm::cl;

struct Flags {
  cl::OptionCategory inputs{"Inputs"}, machine{"Machine"}, results{"Results"};

  cl::opt<std::string> spec{cl::Positional, cl::Required, cl::desc("SPEC"),
                            cl::cat(inputs)};
  cl::list<std::string> inputFiles{
      "inputs", cl::value_desc("file"), cl::cat(inputs),
      cl::desc("Read inputs by name from a safetensors file; may be "
               "repeated")};
  cl::list<std::string> scalars{"set", cl::CommaSeparated, cl::cat(inputs),
                                cl::value_desc("width=256,..."),
                                cl::desc("Give scalar inputs")};
  cl::list<std::string> randomSizes{
      "random", cl::CommaSeparated, cl::value_desc("B=4,H=12,..."),
      cl::desc("Make up the other inputs, at these sizes"), cl::cat(inputs)};
  cl::opt<DType> floatType{"float", cl::desc("The type of made-up floats"),
                           cl::init(DType::F32), cl::cat(inputs),
                           tool::getFloatTypes()};
  cl::opt<uint64_t> seed{"seed", cl::desc("The seed of made-up inputs"),
                         cl::value_desc("n"), cl::cat(inputs)};

  cl::opt<std::string> target{
      "target", cl::init("cpu"), cl::value_desc("name"),
      cl::desc("cpu (default), cuda, cuda-sim for a simulated GPU, or "
               "reference for the interpreter"),
      cl::cat(machine)};
  cl::opt<std::string> cpu{"cpu", cl::value_desc("name"), cl::cat(machine),
                           cl::desc("Compile for this LLVM processor")};
  cl::opt<std::string> gpu{"gpu", cl::value_desc("sm_90a"), cl::cat(machine),
                           cl::desc("Compile for this GPU architecture")};
  cl::opt<int> threads{"threads", cl::value_desc("n"), cl::cat(machine),
                       cl::desc("The number of threads (default: all cores)")};

  cl::opt<std::string> outputFile{
      "outputs", cl::value_desc("file"), cl::cat(results),
      cl::desc("Write the results to a safetensors file")};
  cl::opt<bool> check{"check", cl::cat(results),
                      cl::desc("Compare with the reference interpreter")};
  cl::opt<double> checkSteps{
      "check-steps", cl::init(5e9), cl::value_desc("n"), cl::cat(results),
      cl::desc("Past this much work, --check samples rows (default: 5e9)")};
  cl::opt<std::string> expectedFile{
      "expect", cl::value_desc("file"), cl::cat(results),
      cl::desc("Compare with the tensors in a safetensors file")};
  cl::opt<double> tolerance{"tolerance", cl::value_desc("error"),
                            cl::desc("The error that a comparison allows"),
                            cl::cat(results)};
  cl::opt<bool> explain{"explain", cl::cat(results),
                        cl::desc("Describe the kernels and their cost")};
  cl::opt<bool> bench{"bench", cl::cat(results),
                      cl::desc("Time the call and print a line of JSON")};
  cl::opt<double> benchSeconds{
      "bench-seconds", cl::init(1), cl::cat(results), cl::value_desc("s"),
      cl::desc("How long --bench repeats (default: 1)")};
  cl::opt<bool> grad{"grad", cl::cat(results),
                     cl::desc("Also read d_<result> and give d_<input>")};
  cl::list<std::string> wrt{
      "wrt", cl::CommaSeparated, cl::value_desc("q,k,..."), cl::cat(results),
      cl::desc("The inputs that --grad differentiates (default: all floats)")};
};

Target parseTarget(const std::string &target) {
  if (target == "cpu")
    return Target::CPU;
  if (target == "reference")
    return Target::Reference;
  if (target == "cuda")
    return Target::CUDA;
  if (target == "cuda-sim")
    return Target::CUDASim;
  fail("unknown target '{}'; the targets are cpu, cuda, cuda-sim and reference",
       target);
}

double getNonNegative(const cl::opt<double> &flag) {
  if (!std::isfinite(flag) || flag < 0)
    fail("--{} must be finite and not negative", flag.ArgStr.str());
  return flag;
}

} // namespace

Request parseCommandLine(int argc, char **argv) {
  tool::resetFlags();
  static Flags flags; // LLVM keeps pointers to them.
  cl::ParseCommandLineOptions(argc, argv, "Compiles a spec and runs it\n");
  if (!flags.grad && !flags.wrt.empty())
    fail("--wrt needs --grad");

  for (const auto *flag : {&flags.expectedFile, &flags.outputFile})
    if (flag->getNumOccurrences() > 1)
      fail("--{} takes one file", flag->ArgStr.str());

  Request request;
  request.spec = flags.spec;
  request.options = {parseTarget(flags.target), flags.cpu, flags.threads,
                     flags.gpu};
  // What --bench reports is the time to compile.
  request.options.cache = !flags.bench;
  request.inputFiles = flags.inputFiles;
  request.scalars = tool::parseAssignments(flags.scalars);
  if (flags.randomSizes.getNumOccurrences())
    request.randomSizes = tool::parseSizes(flags.randomSizes);
  request.floatType = flags.floatType;
  request.seed = flags.seed;
  request.guardPages =
      llvm::StringRef(std::getenv("ATTN_GUARD_PAGES")) == "1" &&
      request.options.target == Target::CPU && !flags.bench;
  request.grad = flags.grad;
  request.wrt = flags.wrt;
  if (flags.outputFile.getNumOccurrences())
    request.outputFile = flags.outputFile;
  if (flags.expectedFile.getNumOccurrences())
    request.expectedFile = flags.expectedFile;
  request.check = flags.check;
  request.checkSteps = getNonNegative(flags.checkSteps);
  if (flags.tolerance.getNumOccurrences())
    request.tolerance = getNonNegative(flags.tolerance);
  request.explain = flags.explain;
  if (flags.bench)
    request.benchSeconds = getNonNegative(flags.benchSeconds);
  return request;
}

} // namespace attn::run
