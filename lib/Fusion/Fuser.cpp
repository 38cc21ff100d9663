#include "Fusion/Fuser.h"

#include "Kernel/KernelOps.h"
#include "Simplify/Passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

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

void Fuser::warnIfKept(const Buffer &buffer, Value tensor) {
  function.warnIfKept(buffer, tensor.getLoc(),
                      nameOf(reader ? reader : tensor) +
                          " cannot take it tile by tile");
}

DType Fuser::getStorage(Value tensor) {
  return getDType(typeOf(tensor).getComputeType()).value_or(DType::F32);
}

Buffer Fuser::allocateFor(Value tensor) {
  return function.allocate(nameOf(tensor), shapeOf(tensor), getStorage(tensor));
}

const Weighting *Fuser::getPartialWeighting(Value tensor) const {
  auto found = partials.find(tensor.getAsOpaquePointer());
  return found == partials.end() ? nullptr : &found->second;
}

//===----------------------------------------------------------------------===//
// Kernels
//===----------------------------------------------------------------------===//

bool Fuser::emitKernel(Form form, Value tensor,
                       function_ref<void(Inliner &)> build) {
  llvm::SaveAndRestore enter(reader, tensor);
  while (true) {
    // A kernel that this one reads may be the first to store its producers.
    size_t before = mustStore.size();
    KernelBuilder kernel(function, form, withoutNames(tensor.getLoc()));
    Inliner inliner(*this, kernel);
    build(inliner);
    checkLimits(kernel.axes.getBody(), tensor);
    if (hasFailed)
      return false;
    if (!kernel.hasLateCheck()) {
      kernel.finish();
      return true;
    }
    mustStore.insert_range(inliner.getProducers());
    if (mustStore.size() == before)
      return false;
  }
}

Indices Fuser::addAxesOf(KernelBuilder &kernel, Value tensor,
                         function_ref<Role(int64_t)> roleOf) {
  Operation *op = tensor.getDefiningOp();
  auto labels = op && !isa<ScatterOp>(op)
                    ? op->getAttrOfType<StringAttr>("labels")
                    : StringAttr();
  int64_t rank = typeOf(tensor).getRank();
  Indices indices;
  for (int64_t axis = 0; axis < rank; ++axis) {
    bool isLabelled = labels && std::ssize(labels.getValue()) == rank;
    indices.push_back(kernel.addAxes(
        roleOf ? roleOf(axis) : Role::Batch, analysis.getFactors(tensor, axis),
        isLabelled ? labels.getValue()[axis] : static_cast<char>('a' + axis)));
  }
  return indices;
}

void Fuser::emitLoop(Value tensor, const Buffer &buffer) {
  emitKernel(Form::Loop, tensor, [&](Inliner &inliner) {
    Indices indices = addAxesOf(inliner.kernel, tensor);
    inliner.kernel.store(analysis.isWorthStoring(tensor)
                             ? inliner.compute(cast<OpResult>(tensor), indices)
                             : inliner.getElement(tensor, indices),
                         buffer, indices);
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
    emitLoop(tensor, buffer);
  else if (buffer.type != DType::F32)
    emitIntegerReduction(*contraction, buffer);
  else
    emitContraction(*contraction, {buffer, tensor});
  // A scatter is no larger than the result that it is copied to.
  if (analysis.isQuadratic(tensor) &&
      !(tensor.getDefiningOp<ScatterOp>() &&
        llvm::is_contained(graph.getOutputs(), tensor)))
    warnIfKept(buffer, tensor);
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
  if (hasFailed || !seen.insert(tensor).second || stored.contains(tensor) ||
      analysis.isWorthStoring(tensor) ||
      (isShared && !analysis.isMatrix(tensor)))
    return false;
  bool found = false;
  if (std::optional<Contraction> contraction = Contraction::of(tensor)) {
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
  if (findAnchor(tensor, /*isShared=*/false, seen, path)) {
    std::optional<Contraction> anchor = Contraction::of(path.front());
    path.erase(path.begin());
    if (anchor && emitContraction(*anchor, {buffer, tensor, path}))
      return;
  }
  emitLoop(tensor, buffer);
}

FailureOr<Fused> Fuser::run(ArrayRef<unsigned> staged) {
  SmallVector<Buffer> destinations;
  for (unsigned number : staged) {
    const Buffer &result = function.getResult(number);
    destinations.push_back(function.exchangeResult(
        number,
        function.allocate("new " + result.name,
                          shapeOf(graph.getOutputs()[number]), result.type)));
  }
  for (BlockArgument input : graph.getInputs())
    stored[input] = function.getInput(input.getArgNumber());
  snapshotUpdatedInputs();
  for (Value milestone : analysis.getMilestones())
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
  for (auto [number, result] : llvm::zip_equal(staged, destinations))
    emitCopy(graph.getOutputs()[number],
             function.exchangeResult(number, result), result);
  if (hasFailed) {
    function.erase();
    return failure();
  }

  function.dropUnreadTemporaries();
  SmallVector<unsigned> early = function.moveChecksFirst();
  // These are written from a temporary already.
  llvm::erase_if(early, [&](unsigned n) { return graph.getSummedAxes(n); });
  if (early.empty() || !staged.empty())
    return function.finish();
  function.erase();
  return Fuser(graph, function.getFacts()).run(early);
}

FailureOr<Fused> fuse(GraphOp graph, const Specialization &facts) {
  for (CallOp call : graph.getBlock().getOps<CallOp>())
    return call.emitOpError("must be inlined before fusion");
  graph.getContext()
      ->loadDialect<kernel::KernelDialect, func::FuncDialect,
                    memref::MemRefDialect>();
  FailureOr<Fused> fused = Fuser(graph, facts).run();
  if (succeeded(fused))
    graph.erase();
  return fused;
}

namespace {

struct FusePass : impl::FuseBase<FusePass> {
  void runOnOperation() override {
    GraphOp entry = getEntry(getOperation());
    if (!entry)
      return;
    std::optional<Specialization> facts = getSpecialization(entry);
    if (!facts)
      emitError(entry.getLoc(), "the graph has no valid specialization; run "
                                "attn-specialize first");
    // A pipeline that left these out would get wrong results. Once is enough,
    // but twice does no harm.
    numberDropouts(entry);
    if (!facts || failed(checkMixedSums(entry)) ||
        failed(expandMaskedWeights(entry)) || failed(fuse(entry, *facts)))
      signalPassFailure();
  }
};

} // namespace
} // namespace attn::fusion
