// The part of Spec that makes machine code.

#include "CPU/Passes.h"
#include "Compiler/Explain.h"
#include "Compiler/Pipeline.h"
#include "Compiler/SpecState.h"
#include "GPU/Lowering/Passes.h"
#include "GPU/Machine.h"
#include "JIT/Loader.h"

using namespace mlir;

namespace attn {
namespace {

/// Runs passes without verifying, which the tests do and users need not.
LogicalResult runPasses(ModuleOp module,
                        function_ref<void(OpPassManager &)> add) {
  PassManager passes(module.getContext());
  passes.enableVerifier(false);

  add(passes);
  return passes.run(module);
}

/// Reports the error, if there is one.
template <typename T>
std::optional<T> take(llvm::Expected<T> result, Diagnostics &diagnostics) {
  if (result)
    return std::move(*result);
  diagnostics.text += llvm::toString(result.takeError());
  return std::nullopt;
}

/// The processor to choose tiles for and the sizes to force, for tuning:
/// ATTN_TILES=cpu:znver4,columns:64
std::pair<std::string, SmallVector<std::string>>
getTileSettings(StringRef cpu) {
  SmallVector<std::string> forced;
  for (StringRef setting : llvm::split(std::getenv("ATTN_TILES"), ','))
    if (setting.consume_front("cpu:"))
      cpu = setting;
    else if (!setting.empty())
      forced.push_back(setting.str());
  return {cpu.str(), forced};
}

std::vector<std::string> getStrings(ModuleOp module, StringRef name) {
  std::vector<std::string> strings;
  if (auto list = module->getAttrOfType<ArrayAttr>(name))
    for (StringRef text : list.getAsValueRange<StringAttr>())
      strings.push_back(text.str());
  return strings;
}

} // namespace

LogicalResult Spec::State::completeSignature() {
  prepared = module->clone();
  if (failed(runPasses(*prepared, addGraphPasses)))
    return failure();
  graph::GraphOp entry = graph::getEntry(*prepared);
  // Compiling will give the warnings again.
  ScopedDiagnosticHandler dropWarnings(&context, [](Diagnostic &diagnostic) {
    return success(diagnostic.getSeverity() != DiagnosticSeverity::Error);
  });
  FailureOr<std::vector<Size>> rowCounts = fusion::findRowCounts(entry);
  signature.rowCounts = rowCounts.value_or(std::vector<Size>());
  signature.featureSizes = fusion::findFeatureSymbols(entry);
  return success(succeeded(rowCounts));
}

std::optional<Executable> Spec::State::compile(const Specialization &facts,
                                               StringRef cpu, Report *report,
                                               Diagnostics &diagnostics) {
  std::optional<cpu::Machine> machine =
      take(cpu::Machine::get(cpu), diagnostics);
  if (!machine)
    return std::nullopt;
  if (llvm::Error error = machine->checkRunsOnHost())
    return take<Executable>(std::move(error), diagnostics);
  bool isForGPU = !facts.gpu.empty();
  if (isForGPU && !take(gpu::Machine::get(facts.gpu), diagnostics))
    return std::nullopt;

  std::scoped_lock lock(mutex);
  DiagnosticCollector collector(context, sources, diagnostics);
  OwningOpRef<ModuleOp> lowered = prepared->clone();
  FailureOr<fusion::Fused> fused =
      fusion::fuse(graph::getEntry(*lowered), facts);
  if (failed(fused) || failed(runPasses(*lowered, [&](OpPassManager &passes) {
        auto [tilesFor, forced] = getTileSettings(cpu);
        if (isForGPU)
          addGPUTilePasses(passes, facts.gpu, forced);
        else
          addTilePasses(passes, tilesFor, forced);
      })))
    return std::nullopt;
  llvm::StringMap<void *> hostFunctions;
  if (report) {
    report->describeKernels(*std::move(fused), *lowered,
                            isForGPU ? facts.gpu : machine->name);
    hostFunctions[cpu::surveyName] = Report::getSurveyFunction();
  }
  if (failed(runPasses(*lowered, [&](OpPassManager &passes) {
        if (isForGPU)
          addGPULoweringPasses(passes, facts.gpu);
        else
          addLoweringPasses(passes, /*survey=*/report != nullptr);
      })))
    return std::nullopt;

  std::optional<jit::Objects> objects =
      take(jit::generateObjects(*lowered, *machine), diagnostics);
  if (!objects)
    return std::nullopt;
  std::optional<Executable> executable =
      take(jit::load(std::move(*objects), signature.name, hostFunctions),
           diagnostics);
  if (!executable)
    return std::nullopt;
  executable->checkMessages = getStrings(*lowered, checksName);
  executable->kernelNames = getStrings(*lowered, gpu::entriesName);
  if (auto ptx = (*lowered)->getAttrOfType<StringAttr>(gpu::ptxName))
    executable->ptx = ptx.str();
  return executable;
}

std::optional<Executable> Spec::compile(const Specialization &specialization,
                                        std::string_view cpu,
                                        Diagnostics &diagnostics) const {
  return state->compile(specialization, cpu, nullptr, diagnostics);
}

std::optional<std::string> Spec::explain(const Specialization &specialization,
                                         std::string_view cpu,
                                         const attn_call &call,
                                         Diagnostics &diagnostics) const {
  Report report(state->signature, call, !specialization.gpu.empty());
  std::optional<Executable> executable =
      state->compile(specialization, cpu, &report, diagnostics);
  if (!executable)
    return std::nullopt;
  return take(report.survey(*executable), diagnostics);
}

} // namespace attn
