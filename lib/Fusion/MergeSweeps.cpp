// Merges sweeps that walk the same matrix, so that they make it only once.

#include "Fusion/Function.h"
#include "Kernel/AxisInfo.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/IntEqClasses.h"

#include <map>
#include <set>

using namespace mlir;
using namespace attn::kernel;

namespace attn::fusion {

#define GEN_PASS_DEF_MERGESWEEPS
#include "Fusion/Passes.h.inc"

/// Where a kernel, and each of its axes, was before any merging. An axis is
/// numbered as its kernel times Axes::limit, plus its own place.
static constexpr StringLiteral kernelsName = "merged.kernels",
                               axesName = "merged.axes";

static SmallVector<int64_t> getNumbers(Operation *kernel, StringRef name) {
  return llvm::to_vector(
      kernel->getAttrOfType<DenseI64ArrayAttr>(name).asArrayRef());
}

static void setNumbers(Operation *kernel, StringRef name,
                       ArrayRef<int64_t> numbers) {
  kernel->setDiscardableAttr(name,
                             Builder(kernel).getDenseI64ArrayAttr(numbers));
}

static Role flip(Role role) {
  if (role == Role::Row || role == Role::Column)
    return role == Role::Row ? Role::Column : Role::Row;
  return role;
}

/// Makes a sweep's rows its columns, and its columns its rows.
static void transpose(SweepOp sweep) {
  AxisInfo axes(sweep);
  for (Value axis : sweep.getBody()->getArguments())
    axes.setRole(axis, flip(axes.getRole(axis)));
  for (DotOp dot : sweep.getBody()->getOps<DotOp>())
    dot.exchange();
  for (AccumulateOp sum : sweep.getBody()->getOps<AccumulateOp>())
    sum.setTransposed(!sum.getTransposed());
}

//===----------------------------------------------------------------------===//
// Matching
//===----------------------------------------------------------------------===//

namespace {

/// Which values of one sweep equal which of another's.
class Match {
public:
  Match(SweepOp from, SweepOp to, bool transposed)
      : from(from), to(to), transposed(transposed) {}

  /// Pairs up the dots that are the same, and through them the axes. Fails
  /// unless that shows both sweeps to walk one matrix.
  bool find();

  AxisInfo from, to;
  bool transposed;
  IRMapping mapping;

private:
  bool unify(Value own, Value other);
  bool unifyAxes(Value own, Value other);
  bool haveSameAttributes(Operation *own, Operation *other) const;

  DenseSet<Value> takenAxes;
};

} // namespace

bool Match::unifyAxes(Value own, Value other) {
  Role role = from.getRole(own);
  if (!isa<BlockArgument>(other) ||
      from.getExtent(own) != to.getExtent(other) ||
      (transposed ? flip(role) : role) != to.getRole(other) ||
      !takenAxes.insert(other).second)
    return false;
  mapping.map(own, other);
  return true;
}

bool Match::haveSameAttributes(Operation *own, Operation *other) const {
  auto x = dyn_cast<DotOp>(own), y = dyn_cast<DotOp>(other);
  if (x && transposed && x.getOrdered() && y.getOrdered())
    return x.getExchanged() != y.getExchanged() &&
           x.getPrecisionAttr() == y.getPrecisionAttr();
  return own->getAttrDictionary() == other->getAttrDictionary();
}

bool Match::unify(Value own, Value other) {
  if (own.getParentBlock() != &from.getBody() ||
      other.getParentBlock() != &to.getBody())
    return own == other;
  if (mapping.contains(own))
    return mapping.lookup(own) == other;
  if (isa<BlockArgument>(own))
    return unifyAxes(own, other);
  Operation *x = own.getDefiningOp(), *y = other.getDefiningOp();
  if (!y || x->getName() != y->getName() || own.getType() != other.getType() ||
      !haveSameAttributes(x, y))
    return false;
  SmallVector<Value> operands = x->getOperands();
  if (isa<DotOp>(x) && transposed)
    std::swap(operands[0], operands[1]);
  if (!llvm::equal(operands, y->getOperands(),
                   [&](Value a, Value b) { return unify(a, b); }))
    return false;
  mapping.map(own, other);
  return true;
}

bool Match::find() {
  bool sharesDot = false;
  for (DotOp own : from.getBody().getOps<DotOp>()) {
    for (DotOp other : to.getBody().getOps<DotOp>()) {
      if (Match trial = *this; trial.unify(own, other)) {
        *this = trial;
        sharesDot = true;
        break;
      }
    }
  }
  auto spansMatrix = [](const AxisInfo &axes, Value axis) {
    return axes.getRole(axis) <= Role::Column;
  };
  // Axes that no shared dot varies along pair up in order.
  for (Value own : from.getBody().getArguments())
    if (spansMatrix(from, own) && !mapping.contains(own) &&
        llvm::none_of(to.getBody().getArguments(),
                      [&](Value other) { return unifyAxes(own, other); }))
      return false;
  return sharesDot &&
         llvm::all_of(to.getBody().getArguments(), [&](Value other) {
           return !spansMatrix(to, other) || takenAxes.contains(other);
         });
}

static bool canShare(SweepOp sweep, bool withScatters) {
  AxisInfo axes(sweep);
  SmallVector<Operation *> sums = axes.getSums();
  AxisInfo::Set width = 0;
  for (Operation *op : sums) {
    auto sum = dyn_cast<AccumulateOp>(op);
    if (sum ? sum.getCombiner() != Combiner::Sum ||
                  (sum.getFactor() && !sum.getTotal().use_empty())
            : !withScatters)
      return false;
    width |= sum ? axes.of(sum.getValue()) : 0;
  }
  // Each store, and each width axis, must show which sum it belongs to.
  return !sums.empty() && !(axes.of(Role::Width) & ~width) &&
         llvm::all_of(sweep.getBody()->getOps<StoreOp>(), [&](StoreOp store) {
           return axes.findAccumulates(store).size() == 1;
         });
}

/// Sorts sweeps into groups, in order, so that those which may share a dot are
/// in the same one. Equal dots read the same memory.
static SmallVector<SmallVector<SweepOp>> groupByDots(ArrayRef<SweepOp> sweeps) {
  llvm::IntEqClasses classes(sweeps.size());
  std::map<std::set<const void *>, unsigned> firstReaders;
  for (auto [number, sweep] : llvm::enumerate(sweeps)) {
    AxisInfo axes(sweep);
    for (DotOp dot : axes.getOps<DotOp>()) {
      std::set<const void *> memory;
      axes.walkBack(dot.getResult(), [&](Value part) {
        if (auto load = part.getDefiningOp<LoadOp>())
          memory.insert(load.getMemref().getAsOpaquePointer());
        return true;
      });
      classes.join(firstReaders.try_emplace(memory, number).first->second,
                   number);
    }
  }
  classes.compress();
  SmallVector<SmallVector<SweepOp>> groups(classes.getNumClasses());
  for (auto [number, sweep] : llvm::enumerate(sweeps))
    groups[classes[number]].push_back(sweep);
  return groups;
}

//===----------------------------------------------------------------------===//
// Ordering
//===----------------------------------------------------------------------===//

/// A call may pass one buffer for the tensors whose addresses are compared.
static Value identify(Value memref) {
  bool isCompared = llvm::any_of(
      memref.getUsers(), llvm::IsaPred<memref::ExtractAlignedPointerAsIndexOp>);
  return isCompared ? Value() : memref;
}

/// Moves `first` down to `second`, and what has to follow it to after that.
/// Fails, moving nothing, if `second` or a check has to follow it.
static bool bringTogether(Operation *first, Operation *second) {
  Footprint earlier(first, identify);
  SmallVector<Operation *> followers;
  for (Operation *op = first->getNextNode(); op != second;
       op = op->getNextNode()) {
    Footprint own(op, identify);
    if (!earlier.conflictsWith(own))
      continue;
    if (own.hasChecks)
      return false;
    earlier.add(own);
    followers.push_back(op);
  }
  if (earlier.conflictsWith({second, identify}))
    return false;
  first->moveBefore(second);
  for (Operation *op : llvm::reverse(followers))
    op->moveAfter(second);
  return true;
}

//===----------------------------------------------------------------------===//
// Merging
//===----------------------------------------------------------------------===//

static void absorb(SweepOp first, SweepOp second, Match &match) {
  if (match.transposed)
    transpose(second);
  SmallVector<int64_t> origins = getNumbers(first, axesName);
  for (auto [axis, origin] : llvm::zip(second.getBody()->getArguments(),
                                       getNumbers(second, axesName))) {
    if (match.mapping.contains(axis) || axis.use_empty())
      continue;
    match.mapping.map(axis,
                      match.to.add(match.from.getRole(axis),
                                   match.from.getExtent(axis), axis.getLoc()));
    origins.push_back(origin);
  }
  setNumbers(first, axesName, origins);
  SmallVector<int64_t> kernels = getNumbers(first, kernelsName);
  kernels.append(getNumbers(second, kernelsName));
  setNumbers(first, kernelsName, kernels);

  // With no consumer between them, the loads of both bodies can be shared too.
  OpBuilder builder(match.to.getSums().front());
  for (Operation &op : *second.getBody()) {
    if (isa<AccumulateOp, ScatterAddOp>(op))
      builder.setInsertionPointToEnd(first.getBody());
    if (op.getNumResults() == 0 || !match.mapping.contains(op.getResult(0)))
      builder.clone(op, match.mapping);
  }
  second.erase();
}

/// Sums along the columns need no partial results, so most should be those.
static void orient(SweepOp sweep) {
  int64_t surplus = 0;
  bool hasOwnRows = false;
  for (AccumulateOp sum : sweep.getBody()->getOps<AccumulateOp>()) {
    hasOwnRows |= !sum.getTransposed();
    if (sum.getValue())
      surplus += sum.getTransposed() ? 1 : -1;
  }
  // Nor does a scatter whose rows each have targets of their own.
  AxisInfo axes(sweep);
  auto follows = [&](Value index, Role role) {
    SmallVector<Value> all = axes.withRole(role);
    return !all.empty() && axes.of(index) == axes.of(all.back());
  };
  for (ScatterAddOp scatter : sweep.getBody()->getOps<ScatterAddOp>())
    for (Value index : scatter.getIndices())
      surplus += 2 * (follows(index, Role::Column) - follows(index, Role::Row));
  if (surplus > 0 || (surplus == 0 && !hasOwnRows))
    transpose(sweep);
}

namespace {

struct MergeSweepsPass : impl::MergeSweepsBase<MergeSweepsPass> {
  using Base::Base;

  bool tryToMerge(SweepOp first, SweepOp second) {
    if (first->getBlock() != second->getBlock() ||
        first->getNumOperands() + second->getNumOperands() > AxisInfo::limit)
      return false;
    bool isInOrder = first->isBeforeInBlock(second);
    // Few rows are quicker in a layout that merged sweeps do not have.
    bool shareFewRows = first.getFewRows() && second.getFewRows();
    for (bool transposed : {false, true}) {
      Match match(second, first, transposed);
      if ((transposed ? sameRows : shareFewRows) || !match.find() ||
          !(isInOrder ? bringTogether(first, second)
                      : bringTogether(second, first)))
        continue;
      numberKernels();
      absorb(first, second, match);
      first.removeFewRowsAttr();
      return true;
    }
    return false;
  }

  void numberKernels() {
    for (auto [number, kernel] : llvm::enumerate(original)) {
      int64_t own = static_cast<int64_t>(number), first = own * AxisInfo::limit;
      setNumbers(kernel, kernelsName, own);
      setNumbers(kernel, axesName,
                 llvm::to_vector(llvm::seq<int64_t>(
                     first, first + kernel->getNumOperands())));
    }
    original.clear();
  }

  void mergeAmong(SmallVector<SweepOp> &open) {
    // A merged sweep has more dots, and so may match one that it did not.
    for (size_t count = 0; std::exchange(count, open.size()) != open.size();)
      for (auto *next = open.begin(); next != open.end();)
        next =
            std::any_of(open.begin(), next,
                        [&](SweepOp first) { return tryToMerge(first, *next); })
                ? open.erase(next)
                : next + 1;
    for (SweepOp sweep : open)
      if (AxisInfo(sweep).getSums().size() > 1)
        orient(sweep);
  }

  void runOnOperation() override {
    original = getKernels(getOperation());
    for (SmallVector<SweepOp> &open : groupByDots(llvm::filter_to_vector(
             getKernels<SweepOp>(getOperation()),
             [&](SweepOp sweep) { return canShare(sweep, !sameRows); })))
      mergeAmong(open);
  }

  /// The kernels that have yet to be numbered.
  SmallVector<Operation *> original;
};

} // namespace

KernelSummary Fused::summarize(Operation *kernel, size_t position) const {
  if (!kernel->hasAttr(kernelsName))
    return kernels[position];
  SmallVector<int64_t> parts = getNumbers(kernel, kernelsName);
  KernelSummary summary = kernels[parts.front()];
  if (parts.size() == 1)
    return summary;
  for (int64_t part : llvm::drop_begin(parts)) {
    for (const std::string &name : kernels[part].fused)
      if (!llvm::is_contained(summary.fused, name))
        summary.fused.push_back(name);
    llvm::append_range(summary.writes, kernels[part].writes);
  }

  AxisInfo axes(kernel);
  summary.axes.clear();
  for (auto [axis, origin] :
       llvm::zip(axes.getBody().getArguments(), getNumbers(kernel, axesName))) {
    summary.axes.push_back(
        kernels[origin / AxisInfo::limit].axes[origin % AxisInfo::limit]);
    summary.axes.back().role = axes.getRole(axis);
  }
  return summary;
}

} // namespace attn::fusion
