#include "Fusion/Fuser.h"

#include "Fusion/Blocks/Blocks.h"
#include "Kernel/KernelOps.h"
#include "Simplify/Passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <fmt/format.h>

using namespace mlir;
using namespace attn::graph;

namespace attn::fusion {

#define GEN_PASS_DEF_FUSE
#include "Fusion/Passes.h.inc"

llvm::SaveAndRestore<int64_t> Fuser::descend(Value tensor) {
  // The depth keeps fusion well within 1 MiB of stack.
  constexpr int64_t maxDepth = 128, maxSteps = 100000;
  if (depth >= maxDepth)
    refuse(tensor,
           fmt::format("a chain of {} ops that cannot be stored", maxDepth));
  if (++steps > maxSteps)
    refuse(tensor,
           fmt::format("{} ops once shared values are inlined", maxSteps));
  return {depth, depth + 1};
}

void Fuser::refuse(Value tensor, StringRef limit) {
  if (!std::exchange(hasFailed, true))
    emitError(tensor.getLoc()) << "the graph is too large to fuse at "
                               << nameOf(tensor) << ": the limit is " << limit;
}

void Fuser::checkLimits(Block &kernel, Value tensor) {
  if (kernel.getNumArguments() > kernel::AxisInfo::limit)
    refuse(tensor,
           fmt::format("{} axes in one kernel", kernel::AxisInfo::limit));

  // Back ends follow a kernel's operands by recursion.
  constexpr int64_t maxChain = 2000;
  DenseMap<Operation *, int64_t> chains;
  for (Operation &op : kernel) {
    int64_t longest = 0;
    for (Value operand : op.getOperands())
      longest = std::max(longest, chains.lookup(operand.getDefiningOp()));
    chains[&op] = longest + 1;
    if (longest == maxChain)
      refuse(tensor,
             fmt::format("a chain of {} terms in one kernel", maxChain));
  }
}

DType Fuser::getStorage(Value tensor) {
  Type type = typeOf(tensor).getComputeType();
  return type.isF32() ? function.getRealType() : *getDType(type);
}

Buffer Fuser::allocateFor(Value tensor, std::string reason) {
  if (reason.empty() && plan.isInMemory(tensor))
    reason = plan.getReason(tensor);
  else if (reason.empty())
    reason = nameOf(reader ? reader : tensor) + " cannot take it tile by tile";
  return function.allocate({.name = nameOf(tensor),
                            .shape = shapeOf(tensor),
                            .reason = std::move(reason),
                            .loc = tensor.getLoc()},
                           getStorage(tensor));
}

const Weighting *Fuser::getPartialWeighting(Value tensor) const {
  auto found = partials.find(tensor.getAsOpaquePointer());
  return found == partials.end() ? nullptr : &found->second;
}

//===----------------------------------------------------------------------===//
// Kernels
//===----------------------------------------------------------------------===//

void Fuser::emitKernel(Form form, Value tensor,
                       function_ref<void(Inliner &)> build) {
  llvm::SaveAndRestore enter(reader, tensor);
  KernelBuilder kernel(function, form, withoutNames(tensor.getLoc()));
  Inliner inliner(*this, kernel);
  build(inliner);
  checkLimits(kernel.axes.getBody(), tensor);
  if (kernel.hasLateCheck() && !std::exchange(hasFailed, true))
    emitError(tensor.getLoc())
        << "a subscript in " << nameOf(tensor)
        << " cannot be checked ahead of the sums that it depends on; give "
           "those the hint 'stored'";
  if (!hasFailed)
    kernel.finish();
}

Indices Fuser::addAxesOf(KernelBuilder &kernel, Value tensor,
                         ArrayRef<int64_t> columns) {
  Role other =
      isa<kernel::LoopOp>(kernel.axes.getKernel()) ? Role::Batch : Role::Row;
  Operation *op = tensor.getDefiningOp();
  auto labels = op && !isa<ScatterOp>(op)
                    ? op->getAttrOfType<StringAttr>("labels")
                    : StringAttr();
  int64_t rank = typeOf(tensor).getRank();
  Indices indices;
  for (int64_t axis = 0; axis < rank; ++axis) {
    bool isLabelled = labels && std::ssize(labels.getValue()) == rank;
    indices.push_back(kernel.addAxes(
        llvm::is_contained(columns, axis) ? Role::Column : other,
        analysis.getFactors(tensor, axis),
        isLabelled ? labels.getValue()[axis] : static_cast<char>('a' + axis)));
  }
  return indices;
}

void Fuser::emitLoop(Value tensor, const Buffer &buffer) {
  emitKernel(Form::Loop, tensor, [&](Inliner &inliner) {
    Indices indices = addAxesOf(inliner.kernel, tensor);
    inliner.kernel.store(inliner.getElement(tensor, indices), buffer, indices);
  });
}

Buffer Fuser::getStored(Value tensor) {
  std::optional<Contraction> contraction = Contraction::of(tensor);
  // A sum of weights comes free with their product.
  if (contraction && !contraction->isPair() && !stored.contains(tensor))
    if (Value weights = contraction->operands[0]; analysis.isMatrix(weights))
      emitSweepThatShares(weights, [&](const Contraction &product) {
        return llvm::is_contained(product.operands, weights) &&
               !dependsOn(product.result, tensor);
      });
  if (auto found = stored.find(tensor); found != stored.end())
    return found->second;
  if (auto update = tensor.getDefiningOp<UpdateOp>()) {
    Buffer buffer = emitUpdate(update);
    return stored[tensor] = buffer;
  }

  Buffer buffer = allocateFor(tensor);
  if (auto scan = tensor.getDefiningOp<ScanOp>())
    emitScan(scan, buffer);
  else if (auto scatter = tensor.getDefiningOp<ScatterOp>())
    emitScatter(scatter, buffer);
  else if (!contraction)
    emitPointwise(cast<OpResult>(tensor), buffer);
  else if (!isFloatingPoint(buffer.type))
    emitIntegerReduction(*contraction, buffer);
  else
    emitContraction(*contraction, {buffer, tensor});
  return stored[tensor] = buffer;
}

//===----------------------------------------------------------------------===//
// Results
//===----------------------------------------------------------------------===//

/// Looks for a contraction whose kernel can write `tensor` directly, and lists
/// the values from it to `tensor`.
bool Fuser::findAnchor(Value tensor, bool isShared, DenseSet<Value> &seen,
                       SmallVector<Value> &chain) {
  isShared |= analysis.getReaders(tensor).size() > 1;
  auto level = descend(tensor);
  std::optional<Contraction> contraction = Contraction::of(tensor);
  // What the plan keeps for several readers, or for a check, is made once.
  bool isMadeOnce = plan.isInMemory(tensor)
                        ? isShared || !contraction || analysis.isVirtual(tensor)
                        : isShared && !analysis.isMatrix(tensor);
  if (hasFailed || !seen.insert(tensor).second || stored.contains(tensor) ||
      isMadeOnce || plan.isCheckedBySums(tensor))
    return false;
  bool found = false;
  if (contraction) {
    std::optional<Weighting> weighting = analysis.findWeighting(*contraction);
    found = typeOf(tensor).getComputeType().isF32() &&
            (!weighting || weighting->getSoftmax().getInputs().size() == 1);
  } else {
    found = llvm::any_of(getElementwiseSources(tensor), [&](Value source) {
      return findAnchor(source, isShared, seen, chain);
    });
  }
  if (found)
    chain.push_back(tensor);
  return found;
}

void Fuser::emitResult(unsigned number) {
  Value tensor = graph.getOutputs()[number];
  const Buffer &buffer = function.getResult(number);
  if (tensor.getDefiningOp<UpdateOp>())
    getStored(tensor);
  if (graph.getSummedAxes(number))
    emitBroadcastResult(number);
  else if (!writtenResults.contains(buffer.memref))
    emitInto(tensor, buffer);
}

void Fuser::emitInto(Value tensor, const Buffer &buffer) {
  DenseSet<Value> seen;
  SmallVector<Value> path;
  std::optional<Contraction> anchor;
  if (findAnchor(tensor, /*isShared=*/false, seen, path))
    anchor = Contraction::of(path.front());
  if (anchor)
    emitContraction(*anchor, {buffer, tensor, {path.begin() + 1, path.end()}});
  else
    emitLoop(tensor, buffer);
}

FailureOr<Fused> Fuser::run() {
  for (BlockArgument input : graph.getInputs())
    stored[input] = function.getInput(input.getArgNumber());
  snapshotUpdatedInputs();
  for (Value milestone : plan.getMilestones())
    getStored(milestone);

  // Weighted sums go first, since they find a softmax's statistics on the way.
  // Updates go last, so that others can still read what they overwrite.
  auto turnOf = [&](Value tensor) {
    if (tensor.getDefiningOp<UpdateOp>())
      return 2;
    return analysis.isMatrix(tensor) || tensor.getDefiningOp<SoftmaxOp>() ? 1
                                                                          : 0;
  };
  for (int turn : {0, 1, 2})
    for (auto [number, tensor] : llvm::enumerate(graph.getOutputs()))
      if (turnOf(tensor) == turn)
        emitResult(number);
  if (hasFailed) {
    function.erase();
    return failure();
  }

  function.dropRepeatedChecks();
  function.dropUnreadTemporaries();
  cutIntoBlocks(function, plan);
  orders.settle(graph, function);
  function.moveChecksFirst();
  Fused fused = function.finish();
  for (EinsumOp op : graph.getBlock().getOps<EinsumOp>())
    if (Contraction::of(op) && mayProduce(op) && !plan.getReason(op).empty())
      fused.temporaries.push_back(
          {nameOf(op), shapeOf(op), plan.getReason(op), plan::Home::Tile});
  return fused;
}

FailureOr<Fused> fuse(GraphOp graph, const Specialization &facts,
                      const plan::Costs &costs) {
  for (CallOp call : graph.getBlock().getOps<CallOp>())
    return call.emitOpError("must be inlined before fusion");
  graph.getContext()
      ->loadDialect<kernel::KernelDialect, func::FuncDialect,
                    memref::MemRefDialect, scf::SCFDialect>();
  // A cast that changes nothing must not hide that a map is linear.
  if (facts.getRealType(getSignature(graph)) == DType::F32)
    graph.walk([](ToF32Op cast) {
      if (cast.getOperand().getType().isF32()) {
        cast.replaceAllUsesWith(cast.getOperand());
        cast.erase();
      }
    });
  plan::Plan plan(graph, facts.sizes, costs);
  FailureOr<Fused> fused = Fuser(graph, plan, facts).run();
  if (succeeded(fused))
    graph.erase();
  return fused;
}

namespace {

struct FusePass : impl::FuseBase<FusePass> {
  using Base::Base;

  void runOnOperation() override {
    GraphOp entry = getEntry(getOperation());
    if (!entry)
      return;
    std::optional<RecordedFacts> recorded = getRecordedFacts(entry);
    if (!recorded)
      emitError(entry.getLoc(), "the graph has no valid specialization; run "
                                "attn-specialize first");
    // A pipeline that left these out would get wrong results. Once is enough,
    // but twice does no harm.
    numberDropouts(entry);
    if (!recorded || failed(checkMixedSums(entry)) ||
        failed(expandMaskedWeights(entry)))
      return signalPassFailure();
    plan::Costs costs =
        recorded->isForGPU ? plan::Costs::ofGPU() : plan::Costs::ofCPU();
    FailureOr<Fused> fused =
        fuse(entry, recorded->facts, costs.withRows(blockRows));
    if (failed(fused))
      return signalPassFailure();
    Fused(*std::move(fused))
        .classifyRows(getOperation(),
                      [&](const SizeExpr &) { return recorded->fewRows; });
  }
};

} // namespace
} // namespace attn::fusion
