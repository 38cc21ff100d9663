// Writes a loop over blocks.
//
// Every trip has the same extents, and only its offsets change. So a back end
// sizes its tasks and its memory once, as it does for any other kernel.

#include "Fusion/Blocks/Blocks.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace attn::fusion {
namespace {

/// The positions of a cut that one kernel covers.
struct Window {
  Expr begin, count;
};

class LoopEmitter {
public:
  LoopEmitter(const Blocking &blocking, const BlockLoop &loop);
  void emit(int64_t number);

private:
  Expr sizeOf(const SizeExpr &size) { return ahead(function.getSize(size)); }
  const KernelSummary::NamedAxis &getAxis(Operation *kernel, size_t cut) const {
    return function.getSummary(kernel)
        .axes[loop.cuts[cut].windows.at(kernel).axis];
  }
  Expr countBytesPerPoint();
  void chooseSteps();
  Window getWindow(Operation *kernel, size_t cut);
  Value allocateBlock(Value whole);
  SmallVector<Stretch> narrow(Operation *whole, Operation *part);
  void redirect(Operation *access);
  void emitKernel(Operation *whole, int64_t number);

  const Blocking &blocking;
  Function &function;
  const BlockLoop &loop;
  /// These emit ahead of all kernels, and at the start of a trip.
  Emitter &ahead, atStart;
  /// For each cut.
  SmallVector<Expr> totals, steps, firsts;
  /// A kernel that writes each large temporary.
  llvm::MapVector<Value, Operation *> writers;
  DenseMap<Value, Value> blocks;
  std::map<std::pair<size_t, std::string>, Window> windows;
  scf::ForOp trips;
};

} // namespace

LoopEmitter::LoopEmitter(const Blocking &blocking, const BlockLoop &loop)
    : blocking(blocking), function(blocking.function), loop(loop),
      ahead(function.getPrologue()),
      atStart(loop.kernels.back()->getLoc(), function.getEnd()) {
  for (Operation *kernel : loop.kernels)
    for (auto [write, memref] : getWrites(kernel))
      if (blocking.large.contains(memref))
        writers.try_emplace(memref, kernel);
  for (size_t cut = 0; cut < loop.cuts.size(); ++cut) {
    // What writes only blocks need go no further than its readers.
    Expr total = 1;
    for (Operation *kernel : loop.kernels)
      if (auto writes = getWrites(kernel);
          writes.empty() || llvm::any_of(writes, [&](const auto &write) {
            return !writers.contains(write.second);
          }))
        total = max(total, sizeOf(getAxis(kernel, cut).size));
    totals.push_back(total);
  }
}

/// For one position of every cut.
Expr LoopEmitter::countBytesPerPoint() {
  Expr all = 0;
  for (Value memref : writers.keys()) {
    graph::Shape shape = function.temporaries[memref].shape;
    for (const Cut &cut : loop.cuts)
      shape[cut.dimensions.at(memref)] = 1;
    Expr bytes = getElementTypeOrSelf(memref).getIntOrFloatBitWidth() / 8;
    for (const SizeExpr &size : shape)
      bytes = bytes * sizeOf(size);
    all = all + bytes;
  }
  return max(all, 1);
}

void LoopEmitter::chooseSteps() {
  constexpr int64_t wholePanels = 32;
  const plan::Costs &costs = blocking.plan.costs;
  // Each trip reads a product's other operand again, so deep products take more
  // rows, though not so many that their block outgrows that operand.
  int64_t least = costs.leastRows;
  for (Operation *kernel : loop.kernels)
    least =
        std::clamp(function.getSummary(kernel)
                       .productsPerElement.evaluate(function.getFacts().sizes)
                       .value_or(0),
                   least, costs.mostRowsIfDeep);
  Expr points = costs.blockBytes / countBytesPerPoint();
  Expr rows = max(min(points, costs.mostRows), least);

  steps.resize(loop.cuts.size());
  for (size_t cut = steps.size(); cut-- > 0;) {
    const Expr &total = totals[cut];
    Expr most = max(
        loop.cuts[cut].isLength || cut + 1 == steps.size() ? rows : points, 1);
    Expr step = ceilDiv(total, ceilDiv(total, most));
    if (cut + 1 == steps.size() && least >= wholePanels)
      step = min(roundUp(step, wholePanels), total);
    steps[cut] = step;
    points = points / step;
    rows = rows / step;
  }
}

Window LoopEmitter::getWindow(Operation *kernel, size_t cut) {
  const SizeExpr &size = getAxis(kernel, cut).size;
  const auto &[before, after] = loop.cuts[cut].windows.at(kernel).halo;
  auto [entry, isNew] =
      windows.try_emplace({cut, graph::spellShape({size, before, after})});
  Window &window = entry->second;
  if (isNew) {
    window.count = min(steps[cut] + sizeOf(before + after), sizeOf(size));
    Value last = ahead.value(sizeOf(size) - window.count);
    Expr wanted = firsts[cut] - atStart(function.getSize(before));
    window.begin = min(before == 0 ? wanted : max(wanted, 0), atStart(last));
  }
  return window;
}

Value LoopEmitter::allocateBlock(Value whole) {
  Temporary block = function.temporaries[whole];
  auto extents =
      llvm::map_to_vector(block.shape, [&](auto &x) { return sizeOf(x); });
  // Rows that lie a power of two apart would compete for a few cache sets.
  constexpr int64_t line = 16;
  if (!ShapedType::isStatic(
          cast<MemRefType>(whole.getType()).getShape().back()))
    extents.back() = roundUp(extents.back(), 2 * line) + line;
  for (auto [number, cut] : llvm::enumerate(loop.cuts))
    extents[cut.dimensions.at(whole)] = getWindow(writers[whole], number).count;
  block.home = plan::Home::Block;
  return function.allocate(block, block.type, ahead.values(extents)).memref;
}

/// Gives the axes of `part` the extents of its windows, and adds their offsets.
SmallVector<Stretch> LoopEmitter::narrow(Operation *whole, Operation *part) {
  Block &body = part->getRegion(0).front();
  SmallVector<Stretch> stretches(body.getNumArguments());
  Emitter b(part->getLoc(), &body.front());
  auto narrowAxis = [&](unsigned number, const Window &window,
                        const Expr &firstOwn) {
    BlockArgument axis = body.getArgument(number);
    part->setOperand(number, ahead.value(window.count));
    stretches[number] = {window.begin, firstOwn};
    Value position = b.value(b(axis) + b(atStart.value(window.begin)));
    if (position != axis)
      axis.replaceAllUsesExcept(position, position.getDefiningOp());
  };
  for (auto [number, cut] : llvm::enumerate(loop.cuts)) {
    unsigned axis = cut.windows.at(whole).axis;
    Window window = getWindow(whole, number);
    const Expr &first = firsts[number];
    if (!getAxis(whole, number).isSummedIfBroadcast) {
      narrowAxis(axis, window, first);
      continue;
    }
    // The call says which of two axes has the positions, and which has one.
    Expr isSummed = !equal(ahead(whole->getOperand(axis + 1)), 1);
    Expr here = atStart(ahead.value(isSummed));
    narrowAxis(
        axis,
        {select(here, 0, window.begin), select(isSummed, 1, window.count)},
        select(here, 0, first));
    narrowAxis(
        axis + 1,
        {select(here, window.begin, 0), select(isSummed, window.count, 1)},
        select(here, first, 0));
  }
  return stretches;
}

/// Has an access to a large temporary go to its block.
void LoopEmitter::redirect(Operation *op) {
  kernel::Access access(op);
  Value memref = access.memref;
  unsigned first = access.stored ? 1 : 0;
  Emitter b(op->getLoc(), op);
  for (auto [number, cut] : llvm::enumerate(loop.cuts)) {
    unsigned dimension = cut.dimensions.at(memref);
    Value begin = atStart.value(getWindow(writers[memref], number).begin);
    op->setOperand(first + 1 + dimension,
                   b.value(b(access.indices[dimension]) - b(begin)));
  }
  Value &block = blocks[memref];
  if (!block)
    block = allocateBlock(memref);
  op->setOperand(first, block);
}

void LoopEmitter::emitKernel(Operation *whole, int64_t number) {
  Operation *part = whole->clone();
  trips.getBody()->getOperations().push_front(part);
  KernelSummary summary = function.getSummary(whole);
  summary.loop = number;
  for (const Cut &cut : loop.cuts)
    summary.axes[cut.windows.at(whole).axis].isCut = true;
  function.append(part, std::move(summary));
  part->moveBefore(trips.getBody()->getTerminator());
  // Later offsets must come before this kernel too.
  if (whole == loop.kernels.front())
    atStart.setInsertionPoint(part);

  SmallVector<Stretch> stretches = narrow(whole, part);
  kernel::AxisInfo axes(part);
  Emitter b(part->getLoc(), part);
  auto isOwn = [&](function_ref<bool(Value)> counts) {
    Expr all = true;
    for (auto [axis, its] : llvm::zip(axes.getBody().getArguments(), stretches))
      if (counts(axis) && !its.firstOwn.is(0))
        all = all & (b(axis) >= b(atStart.value(its.firstOwn - its.begin)));
    return all;
  };
  auto restrict = [&](MutableOperandRange guard, const Expr &condition) {
    Expr both = b.orTrue(guard.empty() ? Value() : guard[0].get()) & condition;
    guard.assign(b.value(both, b.getI1Type()));
  };

  bool sumsAcrossTrips = false;
  for (Operation *op : axes.getOps()) {
    b.setInsertionPoint(op);
    if (writers.contains(kernel::Access(op).memref)) {
      redirect(op);
    } else if (auto scatter = dyn_cast<kernel::ScatterAddOp>(op)) {
      restrict(scatter.getGuardMutable(), isOwn([](Value) { return true; }));
    } else if (auto sum = dyn_cast<kernel::AccumulateOp>(op)) {
      Expr own =
          isOwn([&](Value axis) { return axes.getRole(axis) == Role::Column; });
      sumsAcrossTrips = !own.is(true);
      if (sumsAcrossTrips)
        restrict(sum.getKeepMutable(), own);
    }
  }
  if (sumsAcrossTrips)
    sumAcrossTrips(function, whole, part, stretches);
}

void LoopEmitter::emit(int64_t number) {
  chooseSteps();
  SmallVector<Expr> counts;
  Expr all = 1;
  for (auto [total, step] : llvm::zip(totals, steps))
    all = all * counts.emplace_back(ceilDiv(total, step));
  trips = scf::ForOp::create(atStart, ahead.value(0), ahead.value(all),
                             ahead.value(1));
  atStart.setInsertionPointToStart(trips.getBody());
  auto here = [&](const Expr &x) { return atStart(ahead.value(x)); };
  for (auto [trip, step] :
       llvm::zip(delinearize(atStart(trips.getInductionVar()),
                             llvm::map_to_vector(counts, here)),
                 steps))
    firsts.push_back(trip * here(step));
  for (Operation *kernel : loop.kernels)
    emitKernel(kernel, number);
}

void Blocking::emit(const BlockLoop &loop, int64_t number) const {
  LoopEmitter(*this, loop).emit(number);
}

} // namespace attn::fusion
