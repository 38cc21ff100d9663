#include "CPU/Machine.h"
#include "CPU/Passes.h"
#include "CPU/Prepare.h"
#include "CPU/Tiles.h"
#include "Kernel/Axes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace attn::cpu {

#define GEN_PASS_DEF_CHOOSETILES
#include "CPU/Passes.h.inc"

namespace {

using kernel::Role;

bool isPlainReduction(kernel::SweepOp sweep, kernel::AccumulateOp consumer) {
  return sweep.getBody()->getOps<kernel::DotOp>().empty() &&
         !consumer.getValue();
}

/// Whether a sweep is a plain reduction of data that lies along its columns.
bool reducesAlongMemory(kernel::SweepOp sweep, kernel::AccumulateOp consumer) {
  kernel::Axes axes(sweep);
  SmallVector<Value> columns = axes.withRole(Role::Column);
  if (columns.empty() || !isPlainReduction(sweep, consumer))
    return false;
  return llvm::any_of(sweep.getBody()->getOps<kernel::LoadOp>(),
                      [&](kernel::LoadOp load) {
                        return axes.varies(load, Role::Row) &&
                               axes.isContiguousAlong(load, columns.back());
                      });
}

bool hasDepthOver(kernel::SweepOp sweep, int64_t limit) {
  kernel::Axes axes(sweep);
  // An axis that is not innermost is most likely a few heads.
  return llvm::any_of(
      sweep.getBody()->getOps<kernel::DotOp>(), [&](kernel::DotOp dot) {
        return !dot.getDepth().empty() &&
               getConstantIntValue(axes.getExtent(dot.getDepth().back()))
                       .value_or(INT64_MAX) > limit;
      });
}

/// Whether the row operands cost no more than a vector load to evaluate.
bool hasPlainRows(kernel::SweepOp sweep) {
  kernel::Axes axes(sweep);
  SmallVector<Value> rows = axes.withRole(Role::Row);
  return llvm::all_of(
      sweep.getBody()->getOps<kernel::DotOp>(), [&](kernel::DotOp dot) {
        Value operand = dot.getRow();
        if (auto widening = operand.getDefiningOp<arith::ExtFOp>())
          operand = widening.getIn();
        auto load = operand.getDefiningOp<kernel::LoadOp>();
        auto liesAlong = [&](ValueRange group) {
          return !group.empty() && axes.isContiguousAlong(load, group.back());
        };
        return load && (liesAlong(rows) || liesAlong(dot.getDepth()));
      });
}

bool loadsMaskForEachScore(const kernel::Axes &axes) {
  return llvm::any_of(findPartsOfPredicates(axes), [&](Value part) {
    return part.getDefiningOp<kernel::LoadOp>() && axes.isMatrix(part);
  });
}

void chooseRowLanes(Tiles &tiles) {
  // Two vectors of rows waste few lanes on short or ragged inputs; NEON's are
  // narrow enough for four.
  int64_t vectors = tiles.accumulators / tiles.lanes >= 6 ? 4 : 2;
  tiles.rowLanes = 1;
  tiles.panel = tiles.lanes * vectors;
  // Eight columns keep the pipes as busy as more would, and divide most sizes,
  // which leaves fewer micro-kernels to compile.
  tiles.group = std::min<int64_t>(tiles.accumulators / vectors, 8);
  tiles.steps = 4;
  tiles.columns = 96;
  tiles.trim = tiles.group;
  tiles.wholeDepth = 640;
  tiles.depthBlock = 256;
  tiles.chunk = 32 * tiles.columns;
}

void chooseColumnLanes(Tiles &tiles, kernel::SweepOp sweep) {
  tiles.panel = static_cast<int64_t>(
      llvm::bit_ceil(std::min<uint64_t>(sweep.getFewRows().value_or(4), 4)));
  if (tiles.panel == 4)
    tiles.tail = 2;
  tiles.columns = 64;
  tiles.trim = 16;
  tiles.chunk = 32 * tiles.columns;
}

/// With no register blocks to fill, wider panels share the work on each one's
/// state, and tiles can follow sparse columns closely.
void adaptToReduction(Tiles &tiles, kernel::SweepOp sweep,
                      kernel::AccumulateOp consumer) {
  kernel::Axes axes(sweep);
  if (SmallVector<Value> rows = axes.withRole(Role::Row); !rows.empty()) {
    int64_t length =
        getConstantIntValue(axes.getExtent(rows.back())).value_or(1);
    tiles.panel = std::max(tiles.panel, std::gcd(length, 8 * tiles.lanes));
  }
  if (axes.varies(consumer.getKeep(), Role::Column) &&
      !axes.varies(consumer.getKeep(), Role::Row)) {
    tiles.columns = 32;
    tiles.trim = 2;
  }
}

Tiles chooseTiles(Operation *op, const Machine &machine) {
  Tiles tiles;
  tiles.lanes = machine.vectorBytes / 4;
  SmallVector<Operation *> sums = kernel::Axes(op).getSums();
  if (sums.size() > 1 ||
      llvm::any_of(sums, llvm::IsaPred<kernel::ScatterAddOp>))
    tiles.tasks = std::max<int64_t>(16, 2 * machine.cores);
  auto sweep = dyn_cast<kernel::SweepOp>(op);
  if (!sweep)
    return tiles;

  // The other quarter of the registers holds operands.
  tiles.accumulators = machine.vectorRegisters * 3 / 4;
  tiles.blockBytes = machine.cacheBytes / (sums.empty() ? 2 : 1);
  auto consumers = sweep.getBody()->getOps<kernel::AccumulateOp>();
  if (!consumers.empty() && tiles.tasks == 0 &&
      (sweep.getFewRows() || reducesAlongMemory(sweep, *consumers.begin())))
    chooseColumnLanes(tiles, sweep);
  else
    chooseRowLanes(tiles);
  if (!tiles.rowLanes)
    return tiles;

  tiles.pairs = machine.hasQuickPairs;
  // Each step of trimming then scans a vector of the mask's bytes.
  if (loadsMaskForEachScore(kernel::Axes(op)))
    tiles.trim = machine.vectorBytes / 2;
  if (sums.empty())
    tiles.streamed = hasPlainRows(sweep) ? 8 : 2;
  if (sums.empty() && hasDepthOver(sweep, tiles.wholeDepth)) {
    // Wider tiles repack a long depth's rows less often.
    tiles.columns *= 3;
    tiles.depthBlock /= 2;
  } else if (tiles.tasks == 0 && !consumers.empty()) {
    if (isPlainReduction(sweep, *consumers.begin()))
      adaptToReduction(tiles, sweep, *consumers.begin());
    else if (tiles.panel > 16)
      tiles.tail = tiles.lanes;
  }
  return tiles;
}

struct ChooseTilesPass : impl::ChooseTilesBase<ChooseTilesPass> {
  using Base::Base;

  LogicalResult applyOverrides(Tiles &tiles) {
    constexpr int64_t largestSize = 1 << 24;
    for (StringRef text : overrides) {
      auto [name, number] = text.split(':');
      if (name == "cpu")
        continue;
      int64_t *field = tiles.find(name), value = 0;
      if (!field || number.getAsInteger(10, value) || value <= 0 ||
          value > largestSize)
        return getOperation().emitError("bad tile size '") << text << "'";
      // A size that this kernel has no use for stays unset.
      if (*field != 0)
        *field = value;
    }
    // Scratch is padded for at most 16 lanes, and lanes are reduced by halving.
    if (!llvm::is_contained({4, 8, 16}, tiles.lanes))
      return getOperation().emitError("lanes must be 4, 8 or 16");
    if (tiles.panel != 0 && !llvm::isPowerOf2_64(tiles.panel))
      return getOperation().emitError("panel must be a power of two");
    // Pairs of columns must not straddle the edge of a patch.
    if (tiles.columns % 2 != 0 || tiles.trim % 2 != 0)
      tiles.pairs = 0;
    if (tiles.tail >= tiles.panel)
      tiles.tail = 0;
    if (tiles.rowLanes &&
        (tiles.panel % tiles.lanes != 0 || tiles.depthBlock % tiles.lanes != 0))
      return getOperation().emitError(
          "lanes must divide panel and depth_block");
    return success();
  }

  std::optional<Machine> findMachine(StringRef name) {
    llvm::Expected<Machine> machine = Machine::get(name);
    if (machine)
      return std::move(*machine);
    getOperation().emitError(llvm::toString(machine.takeError()));
    return std::nullopt;
  }

  void runOnOperation() override {
    StringRef planned = cpu;
    for (StringRef text : overrides)
      if (text.consume_front("cpu:"))
        planned = text;
    std::optional<Machine> actual = findMachine(cpu);
    std::optional<Machine> machine =
        actual ? findMachine(planned) : std::nullopt;
    if (!actual || !machine)
      return signalPassFailure();
    auto mark = [&](StringRef name) {
      getOperation()->setAttr(name, UnitAttr::get(&getContext()));
    };
    if (llvm::is_contained(actual->features, "+avx2") &&
        actual->vectorBytes == 32)
      mark(shufflesName);
    if (actual->hasQuickPairs)
      mark(pairsName);
    for (Operation &op : getOperation().getOps()) {
      if (!isa<kernel::LoopOp, kernel::SweepOp>(op))
        continue;
      Tiles tiles = chooseTiles(&op, *machine);
      if (failed(applyOverrides(tiles)))
        return signalPassFailure();
      tiles.write(&op);
    }
  }
};

} // namespace
} // namespace attn::cpu
