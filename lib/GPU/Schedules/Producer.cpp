// The schedule for sm_90a. Blocks stay resident. Their last warpgroup takes
// tasks and copies operands, running ahead of the warpgroups that compute.

#include "GPU/Sweep/Accumulator.h"
#include "GPU/Sweep/Stages.h"

using namespace mlir;

namespace attn::gpu {
namespace {

/// Numbered barriers: one for the producer, then one for each consumer's turn.
constexpr int64_t producerBarrier = 1, firstTurn = 2;

/// Slots that the producer fills and the consumers empty, in a circle. Each has
/// a note of two words. Both sides count their own turns.
class Ring {
public:
  Ring(Launch &launch, const GridSweep &sweep, const std::deque<Stage> &stages,
       int64_t slots, bool hasStores = false)
      : b(launch.b), sweep(sweep), slots(slots), hasStores(hasStores),
        start(launch.reserve(slots * slotBytes, MBarrier::bytes)),
        turn(b, 0, b.getI32Type()), released(b, 0, b.getI32Type()) {
    for (const Stage &stage : stages)
      if (stage.isBox(sweep.body))
        boxBytes += stage.getBoxBytes();
      else
        hasFetches = true;
  }

  void initialize() const {
    for (int64_t slot = 0; slot < slots; ++slot) {
      full(slot).initialize(1 + (hasFetches ? warpgroupSize : 0) +
                            (hasStores ? warpgroupSize : 0));
      empty(slot).initialize(sweep.tiles.warps);
    }
  }
  Expr getSlot() const { return turn.get() % slots; }

  /// Fills the next slot through `load` and `store`. Without them, only the
  /// note is sent.
  void produce(ArrayRef<Expr> note, function_ref<void(Stages::Load)> load,
               function_ref<void(Expr slot)> store = nullptr) const;

  void acquire() const { full(getSlot()).wait(getParity()); }
  Expr readNote(int64_t word) const {
    // Branches and descriptors that follow from it must be uniform.
    return shuffleFrom(loadShared(noteAt(getSlot(), word), b.getI32Type()), 0);
  }
  void advance() const { turn.set(turn.get() + 1); }
  /// Gives back the oldest slot that this warp holds.
  void release() const {
    syncWarp(b);
    b.ifThen(equal(laneNumber(b), 0),
             [&] { empty(released.get() % slots).arrive(); });
    released.set(released.get() + 1);
  }

private:
  static constexpr int64_t slotBytes = 3 * MBarrier::bytes;

  MBarrier full(const Expr &slot) const { return {start + slot * slotBytes}; }
  MBarrier empty(const Expr &slot) const {
    return {full(slot).address + MBarrier::bytes};
  }
  Expr noteAt(const Expr &slot, int64_t word) const {
    return empty(slot).address + (MBarrier::bytes + 4 * word);
  }
  Expr getParity() const { return turn.get() / slots % 2; }

  Emitter &b;
  const GridSweep &sweep;
  int64_t slots, boxBytes = 0;
  bool hasStores, hasFetches = false;
  Expr start;
  Variable turn, released;
};

Expr isLeader(Emitter &b) { return equal(threadNumber(b) % warpgroupSize, 0); }

void Ring::produce(ArrayRef<Expr> note, function_ref<void(Stages::Load)> load,
                   function_ref<void(Expr slot)> store) const {
  Expr slot = getSlot();
  bool needsAll = hasFetches || hasStores;
  b.ifThen(needsAll ? true : isLeader(b), [&] {
    Expr leads = needsAll ? isLeader(b) : true;
    empty(slot).wait(1 - getParity());
    b.ifThen(leads, [&] {
      for (auto [word, value] : llvm::enumerate(note))
        storeShared(noteAt(slot, static_cast<int64_t>(word)), value);
      full(slot).arrive(load ? boxBytes : 0);
    });
    if (load)
      load([&](const Stage &stage, Thread &at, const TileAxis &lines,
               const TileAxis &features) {
        if (!stage.isBox(sweep.body))
          return stage.fill(at, slot, lines, features, warpgroupSize,
                            /*isRolled=*/true);
        b.ifThen(leads, [&] {
          Thread own(&at);
          stage.copyBox(own, slot, lines, features, full(slot));
        });
      });
    if (hasFetches)
      full(slot).arriveAfterFetches();
    if (hasStores) {
      store(slot);
      full(slot).arrive();
    }
  });
  advance();
}

class Pipeline {
public:
  Pipeline(Launch &launch, const GridSweep &sweep, const TileList &list)
      : launch(launch), sweep(sweep), b(sweep.b), tiles(sweep.tiles),
        list(list), stages(launch, sweep), columnValues(launch, sweep),
        rows(launch, sweep, stages.rows, tiles.rowStages),
        columns(launch, sweep, stages.columns, tiles.stages,
                !columnValues.isEmpty()),
        values(launch, sweep, stages.values, tiles.stages),
        consumers(tiles.warps * warpSize / warpgroupSize) {}
  void emit();

private:
  void produce();
  void produceTask(const Expr &number);
  void consume();
  void consumeTiles(const Expr &count, ScoreTile &scores, Accumulator &sums);
  void takeTurn(function_ref<void()> startProducts);

  Launch &launch;
  const GridSweep &sweep;
  Emitter &b;
  const GPUTiles &tiles;
  const TileList &list;
  Stages stages;
  ColumnValues columnValues;
  /// The rows' note is a task and its count of tiles, the columns' an entry.
  Ring rows, columns, values;
  int64_t consumers;
  Expr warpgroup;
};

void Pipeline::produceTask(const Expr &number) {
  BlockTask task(sweep, number);
  TileList::Walk walk = list.open(task);
  Variable previous(b, 0, b.getI32Type());
  // In the order of their use: values follow the next tile's columns.
  b.forRange(0, walk.count + 1, 1, [&](const Expr &step) {
    Expr before = previous.get();
    b.ifThen(step < walk.count, [&] {
      Expr entry = list.getEntry(walk, step);
      previous.set(entry);
      columns.produce(
          entry,
          [&](Stages::Load load) {
            stages.loadColumns(task, sweep.decode(entry), 0, load);
          },
          [&](const Expr &slot) {
            columnValues.fill(task, sweep.decode(entry), slot);
          });
    });
    b.ifThen(
        equal(step, 0),
        [&] {
          rows.produce({number, walk.count}, [&](Stages::Load load) {
            stages.loadRows(task, 0, load);
          });
        },
        [&] {
          if (!stages.values.empty())
            values.produce({}, [&](Stages::Load load) {
              stages.loadValues(task, sweep.decode(before), load);
            });
        });
  });
}

void Pipeline::produce() {
  Expr count = BlockTask::count(sweep);
  Expr mailbox = launch.reserve(4, 4);
  Variable number(b, launch.block);
  b.whileLoop([&] { return number.get() < count; },
              [&] {
                // The next task is asked for early, to hide the wait.
                Variable next(b, number.get() + launch.blocks);
                if (list.isUneven())
                  b.ifThen(isLeader(b), [&] { next.set(list.takeNumber()); });
                produceTask(number.get());
                if (!list.isUneven())
                  return number.set(next.get());
                b.ifThen(isLeader(b),
                         [&] { storeShared(mailbox, next.get()); });
                waitAtBarrier(b, producerBarrier, warpgroupSize);
                number.set(loadShared(mailbox, b.getI32Type()) + launch.blocks);
                waitAtBarrier(b, producerBarrier, warpgroupSize);
              });
  rows.produce({Expr(-1)}, nullptr);
  commitFetches(b);
  waitForFetches(b, 0);
}

/// While one warpgroup has the tensor cores, the others find their weights.
void Pipeline::takeTurn(function_ref<void()> startProducts) {
  if (tiles.turns)
    waitAtBarrier(b, firstTurn + warpgroup, 2 * warpgroupSize);
  startProducts();
  if (tiles.turns)
    arriveAtBarrier(b, firstTurn + (warpgroup + 1) % consumers,
                    2 * warpgroupSize);
}

void Pipeline::consumeTiles(const Expr &count, ScoreTile &scores,
                            Accumulator &sums) {
  auto startDots = [&] {
    stages.startDots(rows.getSlot(), columns.getSlot(), scores.getProducts(),
                     /*startsAtZero=*/true);
  };
  // Values that are a dot's operand too keep its slot for longer.
  bool keysAreValues = sweep.form.keysAreValues(tiles),
       hasOwn = !stages.values.empty();
  auto weigh = [&](int64_t pending) {
    Expr entry = columns.readNote(0);
    columnValues.stageIn(scores, columns.getSlot());
    columns.advance();
    waitForProducts(sweep, scores.getProducts(), pending);
    if (!keysAreValues && columnValues.isEmpty())
      columns.release();
    sums.weigh(sweep.decode(entry));
    if (!keysAreValues && !columnValues.isEmpty())
      columns.release();
  };
  auto startValues = [&] {
    if (hasOwn)
      values.acquire();
    sums.startProducts([&](size_t consumer) {
      return stages.getValues(consumer, values.getSlot());
    });
    values.advance();
  };
  auto finishValues = [&] {
    sums.finishProducts();
    if (hasOwn)
      values.release();
    if (keysAreValues)
      columns.release();
  };
  // ptxas would move the wait for the values' product ahead of the weights. It
  // moves nothing across this branch.
  auto acquireAfter = [&](const Expr &step) {
    b.ifThen(step + 1 < count, [&] { columns.acquire(); });
  };

  columns.acquire();
  startDots();
  weigh(/*pending=*/0);
  sums.roundWeights();
  acquireAfter(0);
  b.forRange(1, count, 1, [&](const Expr &step) {
    takeTurn([&] {
      if (tiles.overlap)
        startDots();
      startValues();
      if (!tiles.overlap) {
        finishValues();
        startDots();
      }
    });
    weigh(/*pending=*/tiles.overlap ? 1 : 0);
    acquireAfter(step);
    if (tiles.overlap)
      finishValues();
    sums.rescale();
    sums.roundWeights();
  });
  rows.release();
  startValues();
  finishValues();
}

void Pipeline::consume() {
  if (tiles.turns)
    b.ifThen(equal(warpgroup, consumers - 1),
             [&] { arriveAtBarrier(b, firstTurn, 2 * warpgroupSize); });
  Variable number(b, 0, b.getI32Type());
  b.whileLoop(
      [&] {
        rows.acquire();
        number.set(rows.readNote(0));
        return number.get() >= 0;
      },
      [&] {
        Expr count = rows.readNote(1);
        BlockTask task(sweep, number.get());

        ScoreTile scores(sweep, task);
        Accumulator sums(sweep, task, scores);
        b.ifThen(
            count > 0, [&] { consumeTiles(count, scores, sums); },
            [&] { rows.release(); });
        rows.advance();
        sums.finish(number.get(), list);
      });
}

void Pipeline::emit() {
  b.ifThen(equal(launch.thread, 0), [&] {
    for (const Ring *ring : {&rows, &columns, &values})
      ring->initialize();
    fenceForAsyncReaders(b);
  });
  syncBlock(b);
  warpgroup = warpgroupNumber(b);
  // A single consumer already has all the registers that a thread can.
  bool rations = consumers > 1;
  b.ifThen(
      equal(warpgroup, consumers),
      [&] {
        if (rations)
          setRegisterCount(b, tiles.producer, /*isIncrease=*/false);
        produce();
      },
      [&] {
        if (rations)
          setRegisterCount(b, tiles.getRegisters(), /*isIncrease=*/true);
        consume();
      });
}

} // namespace

void lowerWithProducer(const GridSweep &sweep, const TileList &list) {
  Emitter &b = sweep.b;
  Expr workers =
      b.indexCast(b(kernel::WorkersOp::create(b)), sweep.positionType);
  Launch launch(b, sweep.limit(min(BlockTask::count(sweep), workers)),
                sweep.tiles.warps * warpSize + warpgroupSize, /*residents=*/1);
  Pipeline(launch, sweep, list).emit();
}

} // namespace attn::gpu
