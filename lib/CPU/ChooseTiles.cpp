#include "CPU/Machine.h"
#include "CPU/Passes.h"
#include "CPU/Tiles.h"
#include "Codegen/Evaluator.h"
#include "Kernel/AxisInfo.h"
#include "Tile/TileProgram.h"

using namespace mlir;

namespace attn::cpu {

#define GEN_PASS_DEF_CHOOSETILES
#include "CPU/Passes.h.inc"

namespace {

using tile::TileProgram;

int64_t countWeightedSums(const TileProgram &program) {
  return llvm::count_if(program.reductions,
                        std::mem_fn(&tile::Reduction::isWide));
}

bool isPlainReduction(const TileProgram &program) {
  return program.products.empty() && countWeightedSums(program) == 0;
}

/// Whether a sweep is a plain reduction of data that lies along its columns.
bool reducesAlongMemory(const TileProgram &program) {
  const kernel::AxisInfo &axes = program.axes;
  SmallVector<Value> columns = axes.withRole(Role::Column);
  if (columns.empty() || !isPlainReduction(program))
    return false;
  return llvm::any_of(axes.getOps<kernel::LoadOp>(), [&](kernel::LoadOp load) {
    return axes.varies(load, Role::Row) &&
           axes.isContiguousAlong(load, columns.back());
  });
}

/// Whether a sweep is a plain sum or maximum of data that lies along its rows.
bool reducesAcrossMemory(const TileProgram &program) {
  const kernel::AxisInfo &axes = program.axes;
  SmallVector<Value> rows = axes.withRole(Role::Row);
  if (rows.empty() || !isPlainReduction(program) || program.steps.size() != 1)
    return false;
  auto loads = llvm::filter_to_vector(
      axes.getOps<kernel::LoadOp>(), [&](kernel::LoadOp load) {
        return axes.isMatrix(load) && (axes.of(load) & axes.of(rows.back()));
      });
  return !loads.empty() && llvm::all_of(loads, [&](kernel::LoadOp load) {
    return followsMemory(axes, load, rows.back());
  });
}

bool hasDepthOver(const TileProgram &program, int64_t limit) {
  const kernel::AxisInfo &axes = program.axes;
  // An axis that is not innermost is most likely a few heads.
  return llvm::any_of(program.products, [&](tile::ContractOp dot) {
    return !dot.getDepth().empty() &&
           getConstantIntValue(axes.getExtent(dot.getDepth().back()))
                   .value_or(INT64_MAX) > limit;
  });
}

/// Whether the row operands cost no more than a vector load to evaluate.
bool hasPlainRows(const TileProgram &program) {
  const kernel::AxisInfo &axes = program.axes;
  SmallVector<Value> rows = axes.withRole(Role::Row);
  return llvm::all_of(program.products, [&](tile::ContractOp dot) {
    Value operand = dot.getLhs();
    if (auto widening = operand.getDefiningOp<arith::ExtFOp>())
      operand = widening.getIn();
    auto load = operand.getDefiningOp<kernel::LoadOp>();
    auto liesAlong = [&](ValueRange group) {
      return !group.empty() && axes.isContiguousAlong(load, group.back());
    };
    return load && (liesAlong(rows) || liesAlong(dot.getDepth()));
  });
}

bool loadsMaskForEachScore(const TileProgram &program) {
  return program.axes.anyBehind(program.predicates.getAll(), [&](Value part) {
    return part.getDefiningOp<kernel::LoadOp>() && program.axes.isMatrix(part);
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

void chooseColumnLanes(Tiles &tiles, kernel::SweepOp sweep,
                       const TileProgram &program) {
  tiles.panel = static_cast<int64_t>(
      llvm::bit_ceil(std::min<uint64_t>(sweep.getFewRows().value_or(4), 4)));
  if (tiles.panel == 4)
    tiles.tail = 2;
  tiles.columns = 64;
  tiles.trim = 16;
  tiles.chunk = 32 * tiles.columns;
  // Where all lanes run along the columns, each tile ends in sums across them.
  const kernel::AxisInfo &axes = program.axes;
  if (program.products.empty() &&
      llvm::all_of(program.reductions, [&](const tile::Reduction &sum) {
        return !sum.values || liesAlong(axes, sum.values,
                                        axes.withRole(Role::Column), sum.width);
      }))
    tiles.columns *= 8;
}

/// With no register blocks to fill, wider panels share the work on each one's
/// state, and tiles can follow sparse columns closely.
void adaptToReduction(Tiles &tiles, const TileProgram &program) {
  const kernel::AxisInfo &axes = program.axes;
  if (SmallVector<Value> rows = axes.withRole(Role::Row); !rows.empty()) {
    int64_t length = getConstantIntValue(axes.getExtent(rows.back()))
                         .value_or(tiles.direct ? 0 : 1);
    tiles.panel = std::max(tiles.panel, std::gcd(length, 8 * tiles.lanes));
  }
  kernel::AxisInfo::Set tested = axes.of(program.predicates.live);
  if ((tested & axes.of(Role::Column)) && !(tested & axes.of(Role::Row))) {
    tiles.columns = 32;
    tiles.trim = 2;
  }
}

Tiles chooseTiles(Operation *op, const Machine &machine) {
  Tiles tiles;
  bool isF64 = kernel::getRealType(op).isF64();
  int64_t numberBytes = isF64 ? 8 : 4;
  // Shuffles work on four lanes, which may take two registers.
  tiles.lanes = std::max<int64_t>(machine.vectorBytes / numberBytes, 4);
  int64_t registersPerVector = tiles.lanes * numberBytes / machine.vectorBytes;
  int64_t tasks = std::max<int64_t>(16, 2 * machine.cores);
  if (!kernel::AxisInfo(op).getOps<kernel::ScatterAddOp>().empty())
    tiles.tasks = tasks;
  auto sweep = dyn_cast<kernel::SweepOp>(op);
  if (!sweep)
    return tiles;
  TileProgram program(sweep);
  if (program.sumsRows())
    tiles.tasks = tasks;
  bool sums = tiles.tasks > 0 || !program.reductions.empty();
  bool isSimple = sums && tiles.tasks == 0 && countWeightedSums(program) <= 1;

  // The other quarter of the registers holds operands.
  tiles.accumulators = machine.vectorRegisters * 3 / 4 / registersPerVector;
  tiles.blockBytes = machine.cacheBytes / (sums ? 1 : 2) / (isF64 ? 2 : 1);
  tiles.direct =
      isSimple && !sweep.getFewRows() && reducesAcrossMemory(program);
  // An ordered product takes its terms one by one, in blocks of one length.
  bool isOrdered = llvm::any_of(
      program.products, [](tile::ContractOp dot) { return dot.getOrdered(); });
  if (isSimple && !tiles.direct && !isOrdered &&
      (sweep.getFewRows() || reducesAlongMemory(program))) {
    chooseColumnLanes(tiles, sweep, program);
    return tiles;
  }
  chooseRowLanes(tiles);
  tiles.pairs = machine.hasQuickPairs && !isF64;
  // Each step of trimming then scans a vector of the mask's bytes.
  if (loadsMaskForEachScore(program))
    tiles.trim = machine.vectorBytes / 2;
  if (!sums && !isOrdered)
    tiles.streamed = hasPlainRows(program) ? 8 : 2;
  if (!sums && !isOrdered && hasDepthOver(program, tiles.wholeDepth)) {
    // Wider tiles repack a long depth's rows less often.
    tiles.columns *= 3;
    tiles.depthBlock /= 2;
  } else if (isSimple && isPlainReduction(program)) {
    adaptToReduction(tiles, program);
  } else if (isSimple && tiles.panel > 16) {
    tiles.tail = tiles.lanes;
  }
  return tiles;
}

/// With too few rows to share out, each chunk of columns is a task. That
/// follows from the sizes alone, so results are the same at any thread count.
Value countParts(Operation *sweep, const Tiles &tiles) {
  constexpr int64_t enoughPanels = 64;
  Emitter b(sweep->getLoc(), sweep);
  kernel::AxisInfo axes(sweep);
  auto sizeOf = [&](Role role) { return AxisGroup(b, axes, role).size; };
  Expr chunks = max(ceilDiv(sizeOf(Role::Column), tiles.chunk), 1);
  if (!tiles.rowLanes || chunks.is(1))
    return b.value(chunks);
  Expr batches = sizeOf(Role::Batch);
  Expr panels = batches * ceilDiv(sizeOf(Role::Row), tiles.panel);
  return b.value(select(panels < enoughPanels, chunks, 1));
}

struct ChooseTilesPass : impl::ChooseTilesBase<ChooseTilesPass> {
  using Base::Base;

  LogicalResult applyOverrides(Tiles &tiles) {
    for (StringRef text : overrides) {
      if (text.starts_with("cpu:"))
        continue;
      int64_t value = 0, *field = tiles.parse(text, value);
      if (!field || value == 0)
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

  void runOnOperation() override {
    StringRef planned = cpu;
    for (StringRef text : overrides)
      if (text.consume_front("cpu:"))
        planned = text;
    std::optional<Machine> actual = report(Machine::get(cpu), getOperation());
    std::optional<Machine> machine =
        actual ? report(Machine::get(planned), getOperation()) : std::nullopt;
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
    SmallVector<Operation *> kernels = kernel::getKernels(getOperation());
    for (Operation &op : llvm::make_pointee_range(kernels)) {
      if (failed(tile::checkIsWhole(&op)))
        return signalPassFailure();
      Tiles tiles = chooseTiles(&op, *machine);
      if (failed(applyOverrides(tiles)))
        return signalPassFailure();
      tiles.write(&op);
      for (tile::WalkOp walk : op.getRegion(0).getOps<tile::WalkOp>())
        if (!walk.getInits().empty() && tiles.tasks == 0)
          walk.getPartsMutable().assign(countParts(&op, tiles));
    }
  }
};

} // namespace
} // namespace attn::cpu
