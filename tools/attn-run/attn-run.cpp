#include "Benchmark.h"
#include "Check.h"
#include "CommandLine.h"
#include "Common/OutputFile.h"
#include "Common/Tool.h"
#include "Compare.h"
#include "GuardPages.h"
#include "Inputs.h"
#include "NearMisses.h"
#include "Runtime/Fail.h"
#include "Runtime/Signature.h"
#include "Safetensors.h"

#include <llvm/ADT/STLExtras.h>

namespace attn::run {
namespace {

/// The inputs that results can overwrite, which saves copying them.
std::vector<Argument> getUpdatesInPlace(const Signature &signature,
                                        Arguments inputs) {
  std::vector<Argument> results;
  for (const Signature::Parameter &result : signature.results)
    if (result.updates &&
        std::ranges::count(signature.results, result.updates,
                           &Signature::Parameter::updates) == 1)
      results.emplace_back(result.name, inputs[*result.updates].tensor);
  return results;
}

Expectations readExpected(const Kernel &kernel, const std::string &path) {
  TensorFile file(path);
  Expectations expected{path, {}};
  for (const Signature::Parameter &result : kernel.signature().results)
    if (file.contains(result.name))
      expected.results.push_back(
          {result.name, adapt(file.read(result.name), result)});
    else
      refuseNearMiss(file, result.name, kernel);
  if (expected.results.empty())
    fail("{} holds none of the results {}", path,
         fmt::join(kernel.resultNames(), ", "));
  for (const std::string &name : file.getNames())
    if (!llvm::is_contained(kernel.resultNames(), name) &&
        !llvm::is_contained(kernel.inputNames(), name))
      fmt::print("{}: not a result, so not compared\n", name);
  return expected;
}

/// The results from `firstGradient` on are gradients.
Tolerances findTolerances(Reference &reference, const Request &request,
                          size_t firstGradient) {
  Tolerances tolerances{
      {},
      [&](size_t result) { return reference.measure()[result]; },
      request.tolerance.has_value()};
  for (auto [result, type] : llvm::enumerate(reference.findCoarsestTypes()))
    tolerances.relative.push_back(request.tolerance.value_or(
        getTolerance(type, result >= firstGradient)));
  return tolerances;
}

void printTiming(const Kernel &kernel, Arguments inputs, const Results &results,
                 Target target, double benchSeconds, double parseSeconds) {
  std::vector<Argument> reused;
  for (const Results::Entry &result : results)
    reused.emplace_back(result.tensor);
  Timing timing =
      target == Target::CUDA || target == Target::CUDASim
          ? benchmarkOnGPU(kernel, inputs, reused, benchSeconds)
          : benchmark([&] { kernel.run(inputs, reused); }, benchSeconds);
  fmt::print(R"({{"best_ms": {:.6g}, "median_ms": {:.6g}, )"
             R"("compile_ms": {:.6g}, "calls": {}}})"
             "\n",
             timing.bestSeconds * 1e3, timing.medianSeconds * 1e3,
             (parseSeconds + kernel.statistics().seconds) * 1e3, timing.calls);
}

void printWarnings(const Kernel &kernel) {
  for (const std::string &warning : kernel.warnings())
    fmt::print(stderr, "{}\n", warning);
}

void serve(const Request &request) {
  if (request.outputFile) {
    std::vector<std::string> read = request.inputFiles;
    read.push_back(request.spec);
    if (request.expectedFile)
      read.push_back(*request.expectedFile);
    tool::OutputFile::refuseToReplace(*request.outputFile, read);
  }
  Stopwatch parsing;
  Kernel kernel = compileFile(request.spec, request.options);
  size_t firstGradient = kernel.signature().results.size();
  std::vector<std::string> zeros;
  if (request.grad)
    kernel = differentiate(kernel, request, zeros);
  double parseSeconds = parsing.getSeconds();
  std::vector<Argument> inputs = gatherInputs(kernel, request, zeros);
  std::vector<Argument> inPlace = getUpdatesInPlace(kernel.signature(), inputs);

  if (request.explain) {
    std::string text = kernel.explain(inputs);
    fmt::print("{}{}", text, text.ends_with('\n') ? "" : "\n");
    if (!request.outputFile && !request.expectedFile && !request.check &&
        !request.benchSeconds) {
      printWarnings(kernel);
      return;
    }
  }
  std::optional<tool::OutputFile> output;
  if (request.outputFile)
    output.emplace(*request.outputFile);

  // The reference goes first, as the kernel may overwrite an input.
  std::vector<Expectations> expectations;
  std::optional<Reference> reference;
  if (request.expectedFile || request.check)
    reference.emplace(kernel, inputs, request.spec, request.checkSteps);
  if (request.expectedFile)
    expectations.push_back(readExpected(kernel, *request.expectedFile));
  if (request.check)
    expectations.push_back(reference->run());

  Results results = request.guardPages
                        ? callBesideGuardPages(kernel, inputs, inPlace)
                        : kernel(inputs, inPlace);
  printWarnings(kernel);
  if (output)
    writeTensors(results, output->getStream());
  else
    for (const auto &[name, tensor] : results)
      fmt::print("{}: {}{}\n", name, toString(tensor.type()), tensor.shape());

  if (reference) {
    Tolerances tolerances = findTolerances(*reference, request, firstGradient);
    for (const Expectations &expected : expectations)
      compare(results, expected, tolerances);
  }
  if (request.benchSeconds)
    printTiming(kernel, inputs, results, request.options.target,
                *request.benchSeconds, parseSeconds);
  tool::flushStandardOutput();
  if (output)
    output->commit();
}

} // namespace
} // namespace attn::run

int main(int argc, char **argv) {
  return attn::tool::runMain(
      [&] { attn::run::serve(attn::run::parseCommandLine(argc, argv)); });
}
