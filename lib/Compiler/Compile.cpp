// The part of Spec that makes machine code.

#include "CPU/Lowering/ConvertToLLVM.h"
#include "CPU/Passes.h"
#include "Compiler/Explain.h"
#include "Compiler/Pipeline.h"
#include "Compiler/SpecState.h"
#include "Fusion/Lengths.h"
#include "GPU/Lowering/Passes.h"
#include "GPU/Machine.h"
#include "JIT/Loader.h"
#include "JIT/Updates.h"
#include "Runtime/Archive.h"
#include "Runtime/CPU/Unpinned.h"
#include "Runtime/Headroom.h"
#include "attn/Kernel.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassInstrumentation.h"

using namespace mlir;

namespace attn {
namespace {

constexpr StringLiteral updatesName = "kernel.updates";

/// Invalid IR is a bug in attn, so only a build with assertions looks for it.
#ifdef NDEBUG
constexpr bool verifiesIR = false;
#else
constexpr bool verifiesIR = true;
#endif

/// The memory to count on for each op that a step starts with. It is a few
/// times what the gradients of the examples take.
constexpr int64_t bytesToSimplify = 8 << 10, bytesToFuse = 16 << 10,
                  bytesToLowerForCPU = 96 << 10, bytesToLowerForGPU = 512 << 10,
                  bytesToGenerate = 4 << 10;

/// Makes sure of the memory for a step whose need grows with the module.
Headroom makeRoom(ModuleOp module, int64_t bytesPerOp) {
  int64_t ops = 0;
  module.walk([&](Operation *) { ++ops; });
  return Headroom(bytesPerOp * ops);
}

/// Notes Executable::updates on the module, before its launches become calls.
struct UpdateFinder : PassInstrumentation {
  explicit UpdateFinder(const Signature &signature) : signature(signature) {}

  void runBeforePass(Pass *pass, Operation *module) override {
    if (pass->getTypeID() != outlining)
      return;
    for (auto function : cast<ModuleOp>(module).getOps<func::FuncOp>()) {
      auto [begin, end] = jit::findUpdatingLaunches(function, signature);
      module->setAttr(updatesName,
                      Builder(module).getDenseI64ArrayAttr({begin, end}));
    }
  }

  const Signature &signature;
  TypeID outlining = cpu::createOutlineTasks()->getTypeID();
};

LogicalResult runPasses(ModuleOp module, int64_t bytesPerOp,
                        function_ref<void(PassManager &)> add) {
  Headroom headroom = makeRoom(module, bytesPerOp);
  PassManager passes(module.getContext());
  passes.enableVerifier(verifiesIR);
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

/// All that shapes code, beside the spec and the build of attn.
std::string makeCacheKey(const Specialization &facts,
                         const cpu::Machine &machine) {
  // Binding each field by name stops the build when one is added.
  const auto &[name, triple, features, vectorBytes, vectorRegisters,
               hasQuickPairs, cacheBytes, cores] = machine;
  return "code" + Archive::write(facts, name, triple.str(), features,
                                 vectorBytes, vectorRegisters, hasQuickPairs,
                                 cacheBytes, cores, getTileVariable().str());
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
  if (auto updates = lowered->getAttrOfType<DenseI64ArrayAttr>(updatesName))
    executable.updates = {updates[0], updates[1]};
  return executable;
}

} // namespace

LogicalResult SpecState::prepare() {
  prepared = module->clone();
  return runPasses(*prepared, bytesToSimplify, addGraphPasses);
}

FailureOr<Signature> SpecState::findSignature(Diagnostics &diagnostics) {
  if (failed(parse(diagnostics)))
    return failure();
  Signature found = graph::getSignature(graph::getEntry(*module));
  graph::GraphOp entry = graph::getEntry(*prepared);
  Headroom headroom = makeRoom(*prepared, bytesToFuse);
  Diagnostics ofFusing;
  auto collector = collectDiagnostics(context, sources, ofFusing);
  FailureOr<std::vector<Size>> rowCounts = fusion::findRowCounts(entry);
  if (failed(rowCounts)) {
    diagnostics.text += ofFusing.text;
    return failure();
  }
  // Compiling will give the warnings again.
  found.expectedWarnings = ofFusing.text;
  found.rowCounts = *rowCounts;
  found.featureSizes = fusion::Lengths(entry).getFeatureSymbols();
  return found;
}

OwningOpRef<ModuleOp> SpecState::lower(const Specialization &facts,
                                       StringRef cpu, Report *report,
                                       Diagnostics &diagnostics) {
  bool isForGPU = !facts.gpu.empty();
  if ((isForGPU && !take(gpu::GPUModel::get(facts.gpu), diagnostics)) ||
      failed(parse(diagnostics)))
    return nullptr;
  auto collector = collectDiagnostics(context, sources, diagnostics);
  OwningOpRef<ModuleOp> lowered = prepared->clone();
  FailureOr<fusion::Fused> fused = [&] {
    Headroom headroom = makeRoom(*lowered, bytesToFuse);
    return fusion::fuse(graph::getEntry(*lowered), facts);
  }();
  if (failed(fused) || (verifiesIR && failed(verify(*lowered))) ||
      failed(runPasses(*lowered, bytesToSimplify, [&](OpPassManager &passes) {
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
  if (failed(runPasses(
          *lowered, isForGPU ? bytesToLowerForGPU : bytesToLowerForCPU,
          [&](PassManager &passes) {
            passes.addInstrumentation(
                std::make_unique<UpdateFinder>(signature));
            if (isForGPU)
              addGPULoweringPasses(passes, facts.gpu);
            else
              addLoweringPasses(passes, /*survey=*/report != nullptr);
          })))
    return nullptr;
  return lowered;
}

std::optional<Executable> SpecState::compile(const Specialization &facts,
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
    Headroom toParse = Headroom::forSpec(getFile().getBuffer());
    OwningOpRef<ModuleOp> lowered =
        lower(facts, options.cpu, report, diagnostics);
    if (!lowered)
      return std::nullopt;
    Headroom headroom = makeRoom(*lowered, bytesToGenerate);
    std::optional<jit::Objects> objects =
        take(jit::generateObjects(*lowered, *machine, headroom), diagnostics);
    if (!objects)
      return std::nullopt;
    return Archive::write(describe(*lowered), *objects);
  };
  std::optional<std::string> code =
      report ? generate()
             : remember(makeCacheKey(facts, *machine), diagnostics, generate);
  if (!code)
    return std::nullopt;
  Executable executable;
  jit::Objects objects;
  Archive::read(*code, executable, objects);
  executable.wasStored = wasStored;

  Headroom toLink(4 * std::ssize(*code));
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
