// The part of Spec that makes machine code.

#include "CPU/Passes.h"
#include "Compiler/Pipeline.h"
#include "Compiler/Spec.h"
#include "GPU/Passes.h"
#include "JIT/JIT.h"
#include "Runtime/Archive.h"
#include "Runtime/CPU/DefaultPool.h"
#include "Runtime/Headroom.h"
#include "attn/Kernel.h"
#include "mlir/IR/Remarks.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassInstrumentation.h"

using namespace mlir;

namespace attn {
namespace {

constexpr StringLiteral updatesName = "kernel.updates",
                        blockSetting = "block_rows:";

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

/// Adds the launches and calls that may write to `memory`, or to any view of
/// it.
void findWriters(Value memory, DenseSet<Operation *> &launches) {
  for (Operation *user : memory.getUsers()) {
    bool yields = user->hasTrait<OpTrait::IsTerminator>();
    for (Value view : (yields ? user->getParentOp() : user)->getResults())
      if (isa<MemRefType>(view.getType()))
        findWriters(view, launches);
    if (isa<func::CallOp>(user))
      launches.insert(user);
    else if (!isa<MemoryEffectOpInterface>(user) ||
             hasEffect<MemoryEffects::Write>(user, memory))
      launches.insert(user->getParentOfType<kernel::LaunchOp>());
  }
}

/// Executable::updates, for a function of `kernel.launch` ops.
Launches findUpdatingLaunches(func::FuncOp function,
                              const Signature &signature) {
  DenseSet<Operation *> writers;
  for (auto [number, result] : llvm::enumerate(signature.results))
    if (result.updates)
      findWriters(function.getArgument(signature.inputs.size() + number),
                  writers);
  Launches found;
  int64_t number = 0;
  SymbolTable symbols(function->getParentOp());
  writers.erase(nullptr);
  for (Operation &op : function.front()) {
    int64_t first = number;
    // Past a loop over blocks, only the call knows the launches' numbers.
    if (isa<LoopLikeOpInterface>(op) && !writers.empty())
      return {found.end == 0 ? first : found.begin, INT64_MAX};
    if (auto call = dyn_cast<func::CallOp>(op))
      number += std::ssize(kernel::getKernels<kernel::LaunchOp>(
          symbols.lookup(call.getCallee())));
    else if (isa<kernel::LaunchOp>(op))
      ++number;
    if (writers.erase(&op))
      found = {found.end == 0 ? first : found.begin, number};
  }
  return found;
}

/// Notes Executable::updates on the module, before its launches become calls.
struct UpdateFinder : PassInstrumentation {
  explicit UpdateFinder(const Signature &signature) : signature(signature) {}

  void runBeforePass(Pass *pass, Operation *module) override {
    if (pass->getTypeID() != outlining)
      return;
    for (auto function : cast<ModuleOp>(module).getOps<func::FuncOp>()) {
      if (function.isPrivate())
        continue;
      auto [begin, end] = findUpdatingLaunches(function, signature);
      module->setAttr(updatesName,
                      Builder(module).getDenseI64ArrayAttr({begin, end}));
    }
  }

  const Signature &signature;
  TypeID outlining = cpu::createOutlineTasks()->getTypeID();
};

/// Gathers what the rewrites of a graph say, a line for each.
struct RemarkCollector : remark::detail::MLIRRemarkStreamerBase {
  void streamOptimizationRemark(const remark::detail::Remark &said) override {
    text += said.getRemarkType() == llvm::remarks::Type::Passed ? "rewritten: "
                                                                : "declined: ";
    text += said.getArgs().front().val + "\n";
  }

  std::string text;
};

LogicalResult runPasses(ModuleOp module, int64_t bytesPerOp,
                        function_ref<void(PassManager &)> add) {
  Headroom headroom = makeRoom(module, bytesPerOp);
  PassManager passes(module.getContext());
  passes.enableVerifier(verifiesIR);
  add(passes);
  return passes.run(module);
}

StringRef getTileVariable() { return std::getenv("ATTN_TILES"); }

/// The sizes to force, and a processor to choose the others for, in tuning:
/// ATTN_TILES=cpu:znver4,columns:64
SmallVector<std::string> getTileSettings(bool isForGPU) {
  SmallVector<std::string> settings;
  for (StringRef setting : llvm::split(getTileVariable(), ','))
    if (!setting.empty() && !setting.starts_with(blockSetting) &&
        !(isForGPU && setting.starts_with("cpu:")))
      settings.push_back(setting.str());
  return settings;
}

plan::Costs getCosts(const Specialization &facts, const cpu::Machine &machine) {
  int64_t rows = 0;
  for (StringRef setting : llvm::split(getTileVariable(), ','))
    if (setting.consume_front(blockSetting) &&
        (setting.getAsInteger(10, rows) || !llvm::isUInt<24>(rows)))
      throw Error("bad tile size '" + (blockSetting + setting).str() + "'");
  return (facts.gpu.empty() ? plan::Costs::ofCPU(machine.cores)
                            : plan::Costs::ofGPU())
      .withRows(rows);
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

LogicalResult Spec::prepare() {
  auto collector = std::make_unique<RemarkCollector>();
  std::string &said = collector->text;
  prepared = module->clone();
  if (failed(remark::enableOptimizationRemarks(
          context, std::move(collector),
          std::make_unique<remark::RemarkEmittingPolicyAll>(),
          {.all = "",
           .passed = "attn",
           .missed = "attn",
           .analysis = "",
           .failed = ""})) ||
      failed(runPasses(*prepared, bytesToSimplify, addGraphPasses)))
    return failure();
  rewrites = said;
  return success();
}

Signature Spec::findSignature(Diagnostics &diagnostics) {
  parse(diagnostics);
  Signature found = graph::getSignature(graph::getEntry(*module));
  found.featureSizes =
      graph::Lengths(graph::getEntry(*prepared)).getFeatureSymbols();
  return found;
}

const Spec::Fusion &Spec::fuse(Specialization facts,
                               const cpu::Machine &machine,
                               Diagnostics &diagnostics) {
  facts.fewRows.clear();
  std::string key = makeCacheKey(facts, machine);
  if (fusion && fusion->key == key)
    return *fusion;
  parse(diagnostics);
  Diagnostics warnings;
  auto collector = collectDiagnostics(context, sources, warnings);
  Headroom headroom = makeRoom(*prepared, bytesToFuse);
  OwningOpRef<ModuleOp> kernels = prepared->clone();
  FailureOr<fusion::Fused> fused =
      fusion::fuse(graph::getEntry(*kernels), facts, getCosts(facts, machine));
  if (failed(fused) || (verifiesIR && failed(verify(*kernels))))
    diagnostics.fail(warnings.text);
  return fusion.emplace(Fusion{std::move(key), std::move(kernels),
                               *std::move(fused), std::move(warnings.text)});
}

std::vector<SizeExpr> Spec::getRowCounts(const Specialization &facts,
                                         const Options &options,
                                         Diagnostics &diagnostics) {
  cpu::Machine machine = require(cpu::Machine::get(options.cpu), diagnostics);
  std::scoped_lock lock(mutex);
  auto find = [&] {
    Headroom toParse = Headroom::forSpec(getText());
    const Fusion &found = fuse(facts, machine, diagnostics);
    diagnostics.text += found.warnings;
    return Archive::write(found.fused.getRowCounts());
  };
  std::vector<SizeExpr> counts;
  Archive::read(
      remember("rows of " + makeCacheKey(facts, machine), diagnostics, find),
      counts);
  return counts;
}

OwningOpRef<ModuleOp> Spec::lower(const Specialization &facts,
                                  const cpu::Machine &machine,
                                  const Survey *survey,
                                  Diagnostics &diagnostics) {
  bool isForGPU = !facts.gpu.empty();
  if (isForGPU)
    require(gpu::getArchitecture(facts.gpu), diagnostics);
  const auto &[key, kernels, fused, warnings] =
      fuse(facts, machine, diagnostics);
  diagnostics.text += warnings;
  auto collector = collectDiagnostics(context, sources, diagnostics);
  OwningOpRef<ModuleOp> lowered = kernels.get().clone();
  fused.classifyRows(*lowered, [&](const SizeExpr &count) {
    auto found = facts.fewRows.find(count.str());
    return found == facts.fewRows.end() ? 0 : found->second;
  });
  if (failed(runPasses(*lowered, bytesToSimplify, [&](OpPassManager &passes) {
        SmallVector<std::string> forced = getTileSettings(isForGPU);
        if (isForGPU)
          addGPUTilePasses(passes, facts.gpu, forced);
        else
          addTilePasses(passes, machine.name, forced);
      })))
    diagnostics.fail();
  if (survey)
    survey->noteKernels(fused, *lowered, isForGPU ? facts.gpu : machine.name);
  if (failed(runPasses(*lowered,
                       isForGPU ? bytesToLowerForGPU : bytesToLowerForCPU,
                       [&](PassManager &passes) {
                         passes.addInstrumentation(
                             std::make_unique<UpdateFinder>(signature));
                         if (isForGPU)
                           addGPULoweringPasses(passes, facts.gpu);
                         else
                           addLoweringPasses(passes, survey != nullptr);
                       })))
    diagnostics.fail();
  return lowered;
}

Executable Spec::compile(const Specialization &facts, const Options &options,
                         const Survey *survey, Diagnostics &diagnostics) {
  cpu::Machine machine = require(cpu::Machine::get(options.cpu), diagnostics);
  require(machine.checkRunsOnHost(), diagnostics);

  std::scoped_lock lock(mutex);
  bool wasStored = true;
  auto generate = [&] {
    wasStored = false;
    Unpinned onAllCores;
    Headroom toParse = Headroom::forSpec(getText());
    OwningOpRef<ModuleOp> lowered = lower(facts, machine, survey, diagnostics);
    Headroom headroom = makeRoom(*lowered, bytesToGenerate);
    jit::Objects objects =
        require(jit::generateObjects(*lowered, machine, headroom), diagnostics);
    return Archive::write(describe(*lowered), objects);
  };
  std::string code =
      survey ? generate()
             : remember(makeCacheKey(facts, machine), diagnostics, generate);
  Executable executable;
  jit::Objects objects;
  Archive::read(code, executable, objects);
  executable.wasStored = wasStored;

  Headroom toLink(4 * std::ssize(code));
  llvm::StringMap<void *> hostFunctions;
  if (survey)
    hostFunctions[cpu::surveyName] = survey->notePatch;
  return require(
      jit::load(std::move(executable), objects, signature.name, hostFunctions),
      diagnostics);
}

Executable Spec::emit(const Specialization &facts, const cpu::Machine &machine,
                      jit::Unit &unit, std::string_view prefix,
                      Diagnostics &diagnostics) {
  std::scoped_lock lock(mutex);
  OwningOpRef<ModuleOp> lowered = lower(facts, machine, nullptr, diagnostics);
  if (failed(cpu::convertToLLVM(*lowered)))
    diagnostics.fail();
  require(unit.add(*lowered, machine, signature.name, prefix), diagnostics);
  return describe(*lowered);
}

} // namespace attn
