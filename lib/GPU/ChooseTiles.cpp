#include "GPU/Passes.h"
#include "GPU/Sweep/Stages.h"
#include "GPU/Sweep/Sweep.h"

using namespace mlir;

namespace attn::gpu {

#define GEN_PASS_DEF_CHOOSETILES
#include "GPU/Passes.h.inc"

namespace {

/// For barriers and notes; the system takes as much for each block.
constexpr int64_t reservedBytes = 1024;
/// The registers of a thread that hold no tile, and those for `ldmatrix`.
constexpr int64_t otherRegisters = 40, fragmentRegisters = 24;

bool loadsAlong(const Body &body, ArrayRef<Value> group) {
  return llvm::any_of(body.getOps<kernel::LoadOp>(), [&](auto load) {
    return !group.empty() && body.isContiguousAlong(load, group.back());
  });
}

GPUTiles chooseForLoop(kernel::LoopOp loop) {
  Body body(loop);
  GPUTiles tiles;
  tiles.warps = 4;
  if (!loop.getBody()->getOps<kernel::ScanOp>().empty()) {
    tiles.team = loadsAlong(body, body.withRole(Role::Batch)) ? 1 : warpSize;
    return tiles;
  }
  // The longest run that some access takes in one instruction.
  tiles.run = 1;
  for (Operation &op : body.getBody())
    if (Access access(&op); access.memref) {
      int64_t run =
          std::min(8U, 128 / access.memref.getType().getElementTypeBitWidth());
      if (body.isRun(access, body.withRole(Role::Batch), run))
        tiles.run = std::max(tiles.run, run);
    }
  return tiles;
}

GPUTiles chooseWithoutProducts(const Form &form) {
  GPUTiles tiles;
  tiles.warps = tiles.residents = 8;
  tiles.waves = 1;
  if (!form.accumulates()) {
    tiles.rows = 32;
    tiles.columns = tiles.part = 128;
    return tiles;
  }
  // Lanes follow memory, and each should have a few columns.
  int64_t columns = form.body.getSize(form.columns).value_or(1024);
  tiles.team =
      loadsAlong(form.body, form.rows) && !loadsAlong(form.body, form.columns)
          ? 1
          : std::clamp<int64_t>(llvm::bit_floor<uint64_t>(columns / 4), 1,
                                warpSize);
  tiles.columns = 8 * tiles.team;
  tiles.part = 64 * tiles.team;
  tiles.merge = 8;
  return tiles;
}

/// Tries sizes for a sweep on tensor cores, best first, until some fit.
class Chooser {
public:
  Chooser(const Form &form, const Architecture &machine)
      : form(form), machine(machine) {}
  GPUTiles choose() const;

  int64_t getBlockBytes(const GPUTiles &tiles) const {
    return getSharedBytes(form, tiles) + reservedBytes;
  }
  bool canHaveProducer(const GPUTiles &tiles) const;
  void setResidents(GPUTiles &tiles) const;

private:
  int64_t countRegisters(const GPUTiles &tiles) const;
  bool fits(const GPUTiles &tiles) const {
    return getBlockBytes(tiles) <= machine.getSharedBytesPerBlock() &&
           countRegisters(tiles) <= tiles.getRegisters();
  }
  GPUTiles getStart() const;
  std::optional<GPUTiles> chooseWithProducer() const;
  GPUTiles chooseInLockstep() const;

  const Form &form;
  const Architecture &machine;
};

int64_t Chooser::countRegisters(const GPUTiles &tiles) const {
  bool isPrecise = form.precision == fullPrecision;
  // Of one row: sums stay, while products turn into weights.
  int64_t sums = 0, weights = 0;
  int64_t products =
      tiles.columns * std::max<int64_t>(std::ssize(form.dots), 1);
  for (const Form::Consumer &consumer : form.consumers) {
    int64_t width = form.getTileWidth(consumer, tiles);
    sums += width;
    weights +=
        tiles.columns * consumer.weightPieces / 2 + (isPrecise ? width : 0);
  }
  if ((form.isStepped(tiles) && isPrecise) || form.sumsDotsApart())
    products *= 2;
  int64_t all =
      sums + (tiles.overlap ? products + weights : std::max(products, weights));
  return all * tiles.rows / (tiles.warps * warpSize) + otherRegisters +
         (tiles.wgmma ? 0 : fragmentRegisters);
}

void Chooser::setResidents(GPUTiles &tiles) const {
  constexpr int64_t registerFile = 65536, slack = 24;
  int64_t byRegisters =
      registerFile / ((countRegisters(tiles) + slack) * tiles.warps * warpSize);
  int64_t byMemory = machine.getSharedBytes() / getBlockBytes(tiles);
  tiles.residents =
      tiles.producer
          ? 1
          : std::clamp<int64_t>(std::min(byRegisters, byMemory), 1, 8);
}

GPUTiles Chooser::getStart() const {
  GPUTiles tiles;
  tiles.depth = 1024;
  tiles.width = 256;
  for (const Form::Consumer &consumer : form.consumers)
    if (!form.body.getSize(consumer.values.features))
      tiles.width = 64;
  tiles.stages = 2;
  tiles.rowStages = tiles.residents = 1;
  if (form.accumulates()) {
    tiles.waves = 1;
    tiles.part = 512;
    tiles.merge = 2;
  }
  return tiles;
}

bool Chooser::canHaveProducer(const GPUTiles &tiles) const {
  return !form.dots.empty() && !form.consumers.empty() && form.isAllCopied() &&
         !form.isStepped(tiles) && form.precision < fullPrecision &&
         !form.sumsDotsApart();
}

std::optional<GPUTiles> Chooser::chooseWithProducer() const {
  GPUTiles tiles = getStart();
  if (!canHaveProducer(tiles))
    return std::nullopt;
  tiles.wgmma = 1;
  if (form.keysAreValues(tiles))
    tiles.stages = 4;
  tiles.warps = 8;
  tiles.rows = 128;
  tiles.producer = 40;
  for (auto [columns, overlap] :
       {std::pair{128, 1}, {80, 1}, {64, 1}, {64, 0}, {32, 0}})
    for (int64_t rowStages : {2, 1}) {
      tiles.columns = columns;
      tiles.overlap = overlap;
      tiles.rowStages = rowStages;
      if (fits(tiles))
        return tiles;
    }
  return std::nullopt;
}

GPUTiles Chooser::chooseInLockstep() const {
  struct Shape {
    int64_t warps, rows, columns, stages;
  };
  std::optional<int64_t> rows = form.body.getSize(form.rows);
  bool hasFewRows = form.op->hasAttr("few_rows") || (rows && *rows <= 16);
  bool isPrecise = form.precision == fullPrecision;
  GPUTiles tiles = getStart();
  SmallVector<Shape> shapes;
  if (hasFewRows) {
    // Each warp streams a part of the columns on its own.
    shapes = {{1, 16, 32, 3}, {1, 16, 16, 2}};
    GPUTiles wide = tiles;
    wide.rows = 16;
    wide.columns = 64;
    // Three such warps on a multiprocessor keep its memory busy.
    if (form.isAllCopied() &&
        3 * getBlockBytes(wide) <= machine.getSharedBytes())
      shapes.insert(shapes.begin(), {1, 16, 64, 2});
    tiles.part /= 2;
    tiles.merge *= 4;
  } else {
    tiles.wgmma = machine.hasWarpgroupProducts();
    if (!isPrecise && rows.value_or(128) > 64) {
      if (!form.accumulates())
        shapes = {{tiles.wgmma ? 8 : 4, 128, 128, 3}};
      else
        shapes = {{4, 128, 64, 2}, {4, 128, 32, 2}};
    }
    // Pieces take so much shared memory that wider tiles would leave one block.
    if (!isPrecise || !form.accumulates())
      shapes.push_back({4, 64, 64, 2});
    shapes.append({{4, 64, 32, 2}, {4, 64, 16, 2}});
  }

  // A projection gains nothing from keeping its rows, as it has one tile.
  SmallVector<int64_t> depths{64, 32, 16};
  if (form.accumulates() && !form.isStepped(tiles))
    depths.insert(depths.begin(), tiles.depth);
  int64_t widest = tiles.width;
  for (int64_t depth : depths)
    for (tiles.width = widest; tiles.width >= 64; tiles.width /= 2)
      for (Shape shape : shapes) {
        tiles.depth = depth;
        tiles.warps = shape.warps;
        tiles.rows = shape.rows;
        tiles.columns = shape.columns;
        tiles.stages = shape.stages;
        tiles.rowStages = form.isStepped(tiles) ? shape.stages : 1;
        // Rescaling weighs most on tall, narrow tiles.
        tiles.lazy = shape.rows >= 4 * shape.columns;
        if (fits(tiles))
          return tiles;
      }
  tiles.width = 16;
  return tiles;
}

GPUTiles Chooser::choose() const {
  std::optional<GPUTiles> chosen;
  if (machine.hasWarpgroupProducts() && !form.op->hasAttr("few_rows"))
    chosen = chooseWithProducer();
  GPUTiles tiles = chosen ? *chosen : chooseInLockstep();
  setResidents(tiles);
  return tiles;
}

/// What is wrong with sizes that were set from outside, if anything.
const char *findFault(const Form &form, const Chooser &chooser,
                      const Architecture &machine, const GPUTiles &tiles) {
  auto isMultiple = [](int64_t size, int64_t of, int64_t most) {
    return size > 0 && size % of == 0 && size <= most;
  };
  if (!isMultiple(tiles.warps, tiles.wgmma ? 4 : 1, 16) ||
      (!tiles.wgmma && !llvm::isPowerOf2_64(tiles.warps)))
    return "warps must be whole warpgroups for wgmma, or else a power of two";
  if (!isMultiple(tiles.rows, 16 * tiles.warps, 32 * tiles.warps))
    return "rows must be 16 or 32 for each warp";
  if (!isMultiple(tiles.columns, 16, 256) ||
      !isMultiple(tiles.width, 16, 256) || !isMultiple(tiles.depth, 16, 1024))
    return "columns, width and depth must be multiples of 16";
  if (tiles.stages < (tiles.producer && form.keysAreValues(tiles) ? 3 : 2) ||
      tiles.rowStages < (form.isStepped(tiles) ? tiles.stages : 1))
    return "there are too few stages";
  if (tiles.residents < 1 ||
      (form.accumulates() &&
       (tiles.waves < 1 || tiles.part < 1 ||
        !llvm::isPowerOf2_64(tiles.merge) || tiles.merge > warpSize)))
    return "residents, waves and part must be positive, and merge must divide "
           "32";
  if (tiles.wgmma && !machine.hasWarpgroupProducts())
    return "wgmma needs sm_90a";
  if (tiles.producer && (!tiles.wgmma || !chooser.canHaveProducer(tiles)))
    return "this sweep cannot have a producer";
  if (tiles.producer &&
      (tiles.producer < 24 || !isMultiple(tiles.producer, 8, 96)))
    return "a producer has 24 to 96 registers, in steps of 8";
  if (tiles.turns && tiles.warps < 8)
    return "turns need two warpgroups";
  if (chooser.getBlockBytes(tiles) > machine.getSharedBytesPerBlock())
    return "the tiles do not fit in shared memory";
  return nullptr;
}

struct ChooseGPUTilesPass : impl::ChooseTilesBase<ChooseGPUTilesPass> {
  using Base::Base;

  /// `name:size` is for all sweeps on tensor cores, `2.name:size` for the
  /// third.
  LogicalResult applyOverrides(GPUTiles &tiles, int64_t number) {
    for (StringRef text : overrides) {
      StringRef rest = text;
      int64_t target = number, value = 0;
      if (!rest.consumeInteger(10, target))
        rest.consume_front(".");
      int64_t *field = tiles.parse(rest, value);
      if (!field)
        return getOperation().emitError("bad tile size '") << text << "'";
      if (target == number)
        *field = value;
    }
    return success();
  }

  LogicalResult chooseWithProducts(const Form &form,
                                   const Architecture &machine,
                                   int64_t number) {
    Chooser chooser(form, machine);
    GPUTiles tiles = chooser.choose();
    // The residents follow the other sizes, unless they are set themselves.
    tiles.residents = 0;
    if (failed(applyOverrides(tiles, number)))
      return failure();
    bool hasResidents = tiles.residents > 0;
    tiles.residents = std::max<int64_t>(tiles.residents, 1);
    if (const char *fault = findFault(form, chooser, machine, tiles))
      return form.op->emitError("bad tile sizes: ") << fault;
    if (!hasResidents)
      chooser.setResidents(tiles);
    tiles.write(form.op);
    return success();
  }

  void runOnOperation() override {
    auto machine = report(getArchitecture(gpu), getOperation());
    if (!machine)
      return signalPassFailure();
    int64_t number = 0;
    SmallVector<Operation *> kernels = kernel::getKernels(getOperation());
    for (Operation &op : llvm::make_pointee_range(kernels)) {
      if (auto loop = dyn_cast<kernel::LoopOp>(op))
        chooseForLoop(loop).write(loop);
      auto sweep = dyn_cast<kernel::SweepOp>(op);
      if (!sweep)
        continue;
      if (failed(tile::checkSumsColumns(sweep)))
        return signalPassFailure();
      Form form(sweep);
      if (!form.hasProducts())
        chooseWithoutProducts(form).write(sweep);
      else if (failed(chooseWithProducts(form, *machine, number++)))
        return signalPassFailure();
      if (form.accumulates())
        askForParts(form);
    }
  }
};

} // namespace
} // namespace attn::gpu
