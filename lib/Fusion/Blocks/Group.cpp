// Decides which kernels share a loop.
//
// A *sink* is a kernel that touches a large temporary and does more than write
// such temporaries. It joins the latest loop that it can. Otherwise it starts
// one, in which the large temporaries that it reads are computed again.

#include "Fusion/Blocks/Blocks.h"

#include "llvm/ADT/SetOperations.h"

using namespace mlir;

namespace attn::fusion {
namespace {

/// A loop, or with no cuts one kernel.
struct Step {
  BlockLoop loop;
  /// The large temporaries are apart from the rest, since each loop has its
  /// own.
  Footprint memory;
  DenseSet<Value> large;

  void add(const Step &other);
};

class Grouper {
public:
  explicit Grouper(Blocking &blocking);

  /// Fails if it finds temporaries that cannot be cut, which are then no longer
  /// `large`.
  LogicalResult run();

  std::vector<Step> steps;

private:
  Step describe(Operation *kernel) const;
  Step addWriters(Step sink) const;
  bool join(size_t place, const Step &sink, const Footprint &own);

  Blocking &blocking;
  SmallVector<Operation *> kernels;
  DenseMap<Value, SmallVector<Operation *, 1>> writers;
};

} // namespace

void Step::add(const Step &other) {
  SmallVector<Operation *> &kernels = loop.kernels;
  kernels.append(other.loop.kernels);
  llvm::sort(kernels, std::mem_fn(&Operation::isBeforeInBlock));
  kernels.erase(llvm::unique(kernels), kernels.end());
  memory.add(other.memory);
  large.insert_range(other.large);
}

Grouper::Grouper(Blocking &blocking)
    : blocking(blocking), kernels(blocking.function.getKernels()) {
  for (Operation *kernel : kernels)
    for (auto [write, memref] : getWrites(kernel))
      writers[memref].push_back(kernel);
}

Step Grouper::describe(Operation *kernel) const {
  Step step{{{kernel}}, blocking.function.getFootprint(kernel), {}};
  for (DenseSet<Value> *memrefs : {&step.memory.reads, &step.memory.writes}) {
    step.large.insert_range(llvm::set_intersection(*memrefs, blocking.large));
    llvm::set_subtract(*memrefs, step.large);
  }
  return step;
}

Step Grouper::addWriters(Step sink) const {
  SetVector<Value> pending(llvm::from_range, sink.large);
  for (size_t i = 0; i < pending.size(); ++i)
    for (Operation *kernel : writers.lookup(pending[i])) {
      Step writer = describe(kernel);
      pending.insert_range(writer.large);
      sink.add(writer);
    }
  return sink;
}

/// What the sink needs of the later steps moves ahead of the loop, or into it.
bool Grouper::join(size_t place, const Step &sink, const Footprint &own) {
  Footprint needed = sink.memory;
  SmallVector<size_t> earlier;
  for (size_t i = steps.size(); --i > place;)
    if (steps[i].memory.conflictsWith(needed)) {
      needed.add(steps[i].memory);
      earlier.push_back(i);
    }

  Step joined = steps[place];
  // A later trip would see what such a kernel has overwritten.
  auto overwrites = [&](const Footprint &its) {
    return llvm::set_intersects(its.writes, joined.memory.reads) ||
           llvm::set_intersects(its.writes, joined.memory.writes);
  };
  SmallVector<size_t> ahead;
  for (size_t i : llvm::reverse(earlier)) {
    if (!steps[i].memory.conflictsWith(joined.memory))
      ahead.push_back(i);
    else if (steps[i].loop.cuts.empty() && !overwrites(steps[i].memory))
      joined.add(steps[i]);
    else
      return false;
  }
  if (overwrites(own))
    return false;
  joined.add(sink);
  auto cuts = blocking.findCuts(joined.loop.kernels);
  if (!cuts)
    return false;
  joined.loop.cuts = *std::move(cuts);

  std::vector<Step> tail;
  for (size_t i : ahead)
    tail.push_back(std::move(steps[i]));
  tail.push_back(std::move(joined));
  for (size_t i = place + 1; i < steps.size(); ++i)
    if (!llvm::is_contained(earlier, i))
      tail.push_back(std::move(steps[i]));
  steps.resize(place);
  std::ranges::move(tail, std::back_inserter(steps));
  return true;
}

LogicalResult Grouper::run() {
  steps.clear();
  for (Operation *kernel : kernels) {
    Step own = describe(kernel);
    if (own.large.empty()) {
      steps.push_back(std::move(own));
      continue;
    }
    if (own.memory.writes.empty() && !own.memory.hasChecks)
      continue;
    Step sink = addWriters(own);
    if (llvm::any_of(llvm::reverse(llvm::seq(steps.size())), [&](size_t place) {
          return llvm::set_intersects(steps[place].large, sink.large) &&
                 join(place, sink, own.memory);
        }))
      continue;
    auto cuts = blocking.findCuts(sink.loop.kernels);
    if (!cuts) {
      for (Value memref : own.large) {
        blocking.large.erase(memref);
        const KernelSummary &summary = blocking.function.getSummary(kernel);
        blocking.function.temporaries[memref].reason =
            (summary.fused.empty() ? "a result" : summary.fused.back()) +
            " cannot take it in blocks along any length";
      }
      return failure();
    }
    sink.loop.cuts = *std::move(cuts);
    steps.push_back(std::move(sink));
  }
  return success();
}

/// Whether a tensor of the call is sure to be as large as `shape`.
static bool isMatchedInCall(const Signature &signature,
                            const graph::Shape &shape) {
  auto isAsLarge = [&](const Signature::Parameter &tensor) {
    SizeExpr size = 1;
    for (const Signature::Axis &axis : tensor.axes)
      size = size * (axis.mayBroadcast ? 1 : axis.size);
    size = size / llvm::product_of(shape);
    return size.isValid() && size.getDenominator() == 1;
  };
  return llvm::any_of(signature.inputs, isAsLarge) ||
         llvm::any_of(signature.results, isAsLarge);
}

void cutIntoBlocks(Function &function, const plan::Plan &plan) {
  Blocking blocking{function, plan, {}};
  SmallVector<Value> quadratic;
  for (const auto &[memref, temporary] : function.temporaries)
    if (plan.analysis.lengths.arePairedIn(temporary.shape))
      quadratic.push_back(memref);
  if (quadratic.empty())
    return;
  blocking.large.insert_range(quadratic);

  Grouper grouper(blocking);
  while (failed(grouper.run())) {
  }
  for (Value memref : quadratic) {
    const Temporary &its = function.temporaries[memref];
    if (!blocking.large.contains(memref) &&
        !isMatchedInCall(function.getSignature(), its.shape))
      emitWarning(memref.getLoc())
          << its.name << " is stored whole, as " << graph::spellShape(its.shape)
          << ", because " << its.reason;
  }

  SetVector<Operation *> copied;
  int64_t loops = 0;
  for (const Step &step : grouper.steps) {
    if (step.loop.cuts.empty()) {
      step.loop.kernels.front()->moveBefore(function.getEnd());
    } else {
      blocking.emit(step.loop, ++loops);
      copied.insert_range(step.loop.kernels);
    }
  }
  for (Operation *kernel : copied)
    kernel->erase();
}

} // namespace attn::fusion
