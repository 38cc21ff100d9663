// The part of Spec that makes machine code.

#include "CPU/ConvertToLLVM.h"
#include "CPU/Passes.h"
#include "Compiler/Explain.h"
#include "Compiler/Pipeline.h"
#include "Compiler/SpecState.h"
#include "GPU/Lowering/Passes.h"
#include "GPU/Machine.h"
#include "JIT/Loader.h"
#include "Runtime/Archive.h"
#include "Runtime/CPU/Unpinned.h"
#include "attn/Kernel.h"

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

StringRef getTileVariable() { return std::getenv("ATTN_TILES"); }

/// The sizes to force, and a processor to choose the others for, in tuning:
/// ATTN_TILES=cpu:znver4,columns:64
SmallVector<std::string> getTileSettings(bool isForGPU) {
  SmallVector<std::string> settings;
  for (StringRef setting : llvm::split(getTileVariable(), ','))
    if (!setting.empty() && !(isForGPU && setting.starts_with("cpu:")))
      settings.push_back(setting.str());
  return settings;
}

std::vector<std::string> getStrings(ModuleOp module, StringRef name) {
  std::vector<std::string> strings;
  if (auto list = module->getAttrOfType<ArrayAttr>(name))
    for (StringRef text : list.getAsValueRange<StringAttr>())
      strings.push_back(text.str());
  return strings;
}

/// All of an executable but its machine code.
Executable describe(ModuleOp lowered) {
  Executable executable;
  executable.checkMessages = getStrings(lowered, checksName);
  executable.kernelNames = getStrings(lowered, gpu::entriesName);
  if (auto ptx = lowered->getAttrOfType<StringAttr>(gpu::ptxName))
    executable.ptx = ptx.str();
  return executable;
}

} // namespace

LogicalResult Spec::State::prepare() {
  prepared = module->clone();
  return runPasses(*prepared, addGraphPasses);
}

FailureOr<Signature> Spec::State::findSignature(Diagnostics &diagnostics) {
  if (failed(parse(diagnostics)))
    return failure();
  Signature found = graph::getSignature(graph::getEntry(*module));
  graph::GraphOp entry = graph::getEntry(*prepared);
  DiagnosticCollector collector(context, sources, diagnostics);
  // Compiling will give the warnings again.
  ScopedDiagnosticHandler dropWarnings(&context, [](Diagnostic &diagnostic) {
    return success(diagnostic.getSeverity() != DiagnosticSeverity::Error);
  });
  FailureOr<std::vector<Size>> rowCounts = fusion::findRowCounts(entry);
  if (failed(rowCounts))
    return failure();
  found.rowCounts = *rowCounts;
  found.featureSizes = fusion::findFeatureSymbols(entry);
  return found;
}

OwningOpRef<ModuleOp> Spec::State::lower(const Specialization &facts,
                                         StringRef cpu, Report *report,
                                         Diagnostics &diagnostics) {
  bool isForGPU = !facts.gpu.empty();
  if ((isForGPU && !take(gpu::Machine::get(facts.gpu), diagnostics)) ||
      failed(parse(diagnostics)))
    return nullptr;
  DiagnosticCollector collector(context, sources, diagnostics);
  OwningOpRef<ModuleOp> lowered = prepared->clone();
  FailureOr<fusion::Fused> fused =
      fusion::fuse(graph::getEntry(*lowered), facts);
  if (failed(fused) || failed(runPasses(*lowered, [&](OpPassManager &passes) {
        SmallVector<std::string> forced = getTileSettings(isForGPU);
        if (isForGPU)
          addGPUTilePasses(passes, facts.gpu, forced);
        else
          addTilePasses(passes, cpu, forced);
      })))
    return nullptr;
  if (report)
    report->describeKernels(
        *std::move(fused), *lowered,
        isForGPU ? facts.gpu : llvm::cantFail(cpu::Machine::get(cpu)).name);
  if (failed(runPasses(*lowered, [&](OpPassManager &passes) {
        if (isForGPU)
          addGPULoweringPasses(passes, facts.gpu);
        else
          addLoweringPasses(passes, /*survey=*/report != nullptr);
      })))
    return nullptr;
  return lowered;
}

std::optional<Executable> Spec::State::compile(const Specialization &facts,
                                               const Options &options,
                                               Report *report,
                                               Diagnostics &diagnostics) {
  std::optional<cpu::Machine> machine =
      take(cpu::Machine::get(options.cpu), diagnostics);
  if (!machine)
    return std::nullopt;
  if (llvm::Error error = machine->checkRunsOnHost())
    return take<Executable>(std::move(error), diagnostics);

  std::scoped_lock lock(mutex);
  bool wasStored = true;
  auto generate = [&]() -> std::optional<std::string> {
    wasStored = false;
    Unpinned onAllCores;
    OwningOpRef<ModuleOp> lowered =
        lower(facts, options.cpu, report, diagnostics);
    std::optional<jit::Objects> objects;
    if (lowered)
      objects = take(jit::generateObjects(*lowered, *machine), diagnostics);
    if (!objects)
      return std::nullopt;
    return Archive::write(describe(*lowered), *objects);
  };
  std::optional<std::string> code =
      report ? generate()
             : remember("code" + Archive::write(facts, machine->name,
                                                machine->features,
                                                getTileVariable().str()),
                        diagnostics, generate);
  if (!code)
    return std::nullopt;
  Executable executable;
  jit::Objects objects;
  Archive::read(*code, executable, objects);
  executable.wasStored = wasStored;

  llvm::StringMap<void *> hostFunctions;
  if (report)
    hostFunctions[cpu::surveyName] = Report::getSurveyFunction();
  return take(
      jit::load(std::move(executable), objects, signature.name, hostFunctions),
      diagnostics);
}

std::optional<Executable> Spec::emit(const Specialization &specialization,
                                     const cpu::Machine &machine,
                                     jit::Unit &unit, std::string_view prefix,
                                     Diagnostics &diagnostics) const {
  std::scoped_lock lock(state->mutex);
  OwningOpRef<ModuleOp> lowered =
      state->lower(specialization, machine.name, nullptr, diagnostics);
  if (!lowered || failed(cpu::convertToLLVM(*lowered)))
    return std::nullopt;
  if (llvm::Error error =
          unit.add(*lowered, machine, state->signature.name, prefix))
    return take<Executable>(std::move(error), diagnostics);
  return describe(*lowered);
}

std::optional<Executable> Spec::compile(const Specialization &specialization,
                                        const Options &options,
                                        Diagnostics &diagnostics) const {
  return state->compile(specialization, options, nullptr, diagnostics);
}

std::optional<std::string> Spec::explain(const Specialization &specialization,
                                         const Options &options,
                                         const attn_call &call,
                                         Diagnostics &diagnostics) const {
  Report report(state->signature, call, !specialization.gpu.empty());
  std::optional<Executable> executable =
      state->compile(specialization, options, &report, diagnostics);
  if (!executable)
    return std::nullopt;
  return take(report.survey(*executable), diagnostics);
}

} // namespace attn
