// Lanes along memory, for sweeps with too few rows to fill a vector. Each
// column is used so few times that reading it is the cost, so column operands
// are read in place and prefetched.

#include "CPU/Panels/Hoisting.h"
#include "CPU/Panels/Layout.h"
#include "CPU/Prefetch/Streams.h"
#include "CPU/Products/Packing.h"

using namespace mlir;

namespace attn::cpu {
namespace {

class ColumnLanes : public Layout {
public:
  ColumnLanes(Task &task, const Sweep &sweep)
      : task(task), sweep(sweep), tiles(sweep.tiles), value(sweep.values),
        addresses(task, sweep.columns,
                  findLineValues(sweep.axes, Role::Column, columnOperands()),
                  tiles.columns),
        streams(Streams::ofColumns(sweep)) {
    const Strip &block = sweep.block;
    // All panels share the prefetching, so that memory is busy throughout.
    slowness = 0;
    for (int64_t panels : {2, 4})
      slowness =
          slowness + select(block.count > (panels - 1) * tiles.panel, 1, 0);
    Type real = task.b.getRealType();
    for (const Sweep::Dot &dot : sweep.dots) {
      Expr stride = paddedStride(dot.depth.size);
      rowMemory.push_back(
          task.scratch(real, stride * sweep.blockRows * sweep.mostSiblings)
              .along(Role::Row, stride, block.begin)
              .along(Role::Depth, 1));
    }
    sweep.forEachSibling(task, [&] {
      for (auto [i, dot] : llvm::enumerate(sweep.dots))
        evaluateInto(task, sweep, dot.row, block, dot.depth, packedRows(i));
    });
  }

  void prepareTile(const Strip &tile) override {
    addresses.compute(tile, tile.begin);
  }

  Staged produce(const Patch &patch) override {
    Staged staged;
    for (auto [i, dot] : llvm::enumerate(sweep.dots)) {
      Tile products = staged[dot.product] = getHome(patch, dot.product);
      withWholePanel(patch.panel, [&](const Strip &rows) {
        makeScores(patch, rows, dot, packedRows(i), products);
      });
    }
    return staged;
  }

  Tile getHome(const Patch &patch, Value matrix) override {
    if (!homes.contains(matrix))
      homes[matrix] =
          task.scratch(task.b.getRealType(), tiles.columns * tiles.panel);
    return homes[matrix]
        .along(Role::Row, tiles.columns, patch.panel.begin)
        .along(Role::Column, 1, patch.tile.begin);
  }

  void forEachScore(const Patch &patch, const Staged &staged, bool isShort,
                    function_ref<void(Point &)> body) override {
    task.genericInRuns(
        {{patch.panel, patch.columns}, Role::Column, tiles.lanes}, staged,
        body);
  }

  void addProducts(const Patch &patch, const tile::Reduction &sum,
                   const Tile &sums, const Tile *rescale) override {
    assert(sum.values == value && "only one sum can stream its values");
    Tile weights = getHome(patch, sum.term);
    withWholePanel(patch.panel, [&](const Strip &rows) {
      addToRows(patch, rows, weights, sums, rescale);
    });
  }

private:
  /// Calls `body` with the rows rounded up to a panel, or to its tail if that
  /// is enough.
  void withWholePanel(const Strip &panel,
                      function_ref<void(const Strip &)> body) const {
    task.b.ifThen(
        tiles.tail > 0 ? panel.count > tiles.tail : true,
        [&] { body(panel.withCount(tiles.panel)); },
        [&] { body(panel.withCount(tiles.tail)); });
  }

  /// Prefetches about as much as a trip reads, which is `elements`.
  void prefetch(int64_t elements) const {
    Emitter &b = task.b;
    QueueOp queue = sweep.queue;
    int64_t perLine = streams.countElements();
    auto parts = static_cast<int64_t>(llvm::bit_floor<uint64_t>(
        std::clamp<int64_t>(perLine / elements, 1, 32)));
    Expr advance = b.make<arith::ShRUIOp>(b.value(PrefetchOp::whole / parts),
                                          b.value(slowness));
    for (int64_t taken = 0; taken < elements; taken += perLine)
      PrefetchOp::create(b, queue.getQueue(), queue.getNext(), b.value(advance),
                         queue.getBytes(), parts, queue.getEntries());
  }

  /// `sums += byRow * operand`, where `operand` varies along the columns and
  /// `other`. Each trip prefetches `elements`, unless that is zero.
  void multiply(const Patch &patch, const Loops &loops, Value operand,
                const AxisGroup &other, int64_t elements, const Tile &byRow,
                const Tile &sums) const {
    task.genericInRuns(loops, stagedAddresses(patch), [&](Point &at) {
      if (elements > 0 && sweep.queue && streams.covers(operand, other))
        prefetch(elements);
      at.add(sums, at.read(byRow) * at[operand]);
    });
  }

  void makeScores(const Patch &patch, const Strip &rows, const Sweep::Dot &dot,
                  const Tile &byRow, const Tile &products) const {
    const Strip &columns = patch.columns;
    const AxisGroup &depth = dot.depth;
    if (isTransposed(dot.column, depth)) {
      task.fill({{rows, patch.tile.withCount(tiles.columns)},
                 Role::Column,
                 tiles.lanes},
                products, 0);
      multiply(patch, alongColumns({columns, rows, depth}, rows), dot.column,
               depth, 0, byRow, products);
      return;
    }

    // Several columns share each load of the rows, and the shuffles that sum
    // across lanes.
    int64_t group = std::min<int64_t>(vectorsPerRow(rows), 4);
    int64_t lanes = tiles.lanesAlong(depth, 1), steps = 1;
    if (std::optional<int64_t> length = depth.size.getConstant();
        length && *length >= lanes && !isGuarded(dot.column))
      for (steps = std::max<int64_t>(
               elementsPerTrip(dot.column) / group / tiles.lanes, 1);
           *length / lanes % steps != 0;)
        --steps;
    auto makeGroups = [&](const Expr &begin, const Expr &end, int64_t size) {
      task.b.forRange(begin, end, size, [&](const Expr &first) {
        Strip some(sweep.columns, first, size);
        Tile sums = task.registers(task.b.getRealType(), size * tiles.panel)
                        .along(Role::Row, size, rows.begin)
                        .along(Role::Column, 1, first);
        Loops eachSum{{rows, some}, Role::Column, size, {Role::Row}};
        // Adding to this zero changes nothing, so it takes no instruction.
        task.fill(eachSum, sums, -0.0);
        bool isWhole = size == group;
        multiply(patch,
                 {{rows, some, depth},
                  Role::Depth,
                  lanes,
                  {Role::Row, Role::Column},
                  isWhole ? steps : 1},
                 dot.column, depth, isWhole ? size * lanes * steps : 0, byRow,
                 sums);
        task.generic(eachSum,
                     [&](Point &at) { at.write(products, at.read(sums)); });
      });
    };
    Expr border = columns.begin + columns.count / group * group;
    makeGroups(columns.begin, border, group);
    if (group > 1)
      makeGroups(border, columns.end(), 1);
  }

  void addToRows(const Patch &patch, const Strip &rows, const Tile &weights,
                 const Tile &sums, const Tile *rescale) const {
    const AxisGroup &width = sweep.width;
    Loops loops = alongColumns({width, patch.columns, rows}, rows);
    if (!isTransposed(value, width)) {
      loops.vector = Role::Width;
      loops.lanes = tiles.lanesAlong(width, vectorsPerRow(rows));
      loops.steps =
          isGuarded(value)
              ? 1
              : std::clamp<int64_t>(elementsPerTrip(value) / loops.lanes, 1, 8);
    }
    // A tile's products are summed apart first, which bounds rounding error.
    auto addSlice = [&](const Strip &slice, const Tile &memory,
                        const Expr &stride, const Loops &eachSum) {
      Tile fresh = memory.along(Role::Row, stride, rows.begin)
                       .along(Role::Width, 1, slice.begin);
      task.fill(eachSum, fresh, 0);
      loops.strips[0] = slice;
      multiply(patch, loops, value, width, loops.lanes * loops.steps, weights,
               fresh);
      task.generic(eachSum,
                   [&](Point &at) { at.add(sums, at.read(fresh), rescale); });
    };

    Type real = task.b.getRealType();
    int64_t lanes = loops.lanes;
    if (loops.vector == Role::Width && width.axes.size() == 1 &&
        (width.size % lanes).is(0)) {
      forEachPart(task.b, width, lanes, [&](const Strip &slice) {
        addSlice(slice, task.registers(real, lanes * tiles.panel), lanes,
                 {{rows, slice}, Role::Width, lanes, {Role::Row}});
      });
      return;
    }
    Expr stride = paddedStride(width.size);
    addSlice(width, task.scratch(real, stride * tiles.panel), stride,
             {{rows, width}, Role::Width, tiles.lanesFor(width.size, 4)});
  }

  bool isTransposed(Value operand, const AxisGroup &other) const {
    return !other.axes.empty() &&
           sweep.liesAlong(operand, sweep.columns, other);
  }
  Loops alongColumns(SmallVector<Strip, 3> strips, const Strip &rows) const {
    return {std::move(strips),
            Role::Column,
            tiles.lanes * std::min<int64_t>(vectorsPerRow(rows), 2),
            {Role::Row},
            /*steps=*/2};
  }
  /// Reading f32 is bound by memory, which does best with a line or two of
  /// prefetches at a time. Narrower types are bound by instructions.
  int64_t elementsPerTrip(Value operand) const {
    bool isWide =
        llvm::any_of(loadsBehind(sweep.axes, operand), [](kernel::LoadOp load) {
          return load.getType().isF32() ||
                 load.getType() == kernel::getRealType(load);
        });
    return (isWide ? 4 : 16) * tiles.lanes;
  }

  Tile packedRows(size_t dot) const {
    return rowMemory[dot].advanced(sweep.sibling * sweep.blockRows *
                                   paddedStride(sweep.dots[dot].depth.size));
  }
  SmallVector<Value> columnOperands() const {
    // Where lanes run along the columns, stored addresses would make gathers.
    SmallVector<Value> operands;
    if (value && !isTransposed(value, sweep.width))
      operands.push_back(value);
    for (const Sweep::Dot &dot : sweep.dots)
      if (!isTransposed(dot.column, dot.depth))
        operands.push_back(dot.column);
    return operands;
  }
  Staged stagedAddresses(const Patch &patch) const {
    Staged staged;
    addresses.addTo(staged, patch.tile.begin);
    return staged;
  }
  /// A guard is a branch, and unrolling round branches only causes spills.
  bool isGuarded(Value operand) const {
    return llvm::any_of(loadsBehind(sweep.axes, operand),
                        [](kernel::LoadOp load) { return load.getGuard(); });
  }
  /// Enough independent sums to hide the latency of a multiply-add.
  int64_t vectorsPerRow(const Strip &rows) const {
    return std::max<int64_t>(
        tiles.accumulators * 2 / 3 / rows.count.getConstant().value_or(1), 1);
  }

  Task &task;
  const Sweep &sweep;
  const Tiles &tiles;
  Value value;
  LineValues addresses;
  Streams streams;
  /// Prefetching moves on at the pace of reading over two to this power.
  Expr slowness;
  SmallVector<Tile> rowMemory;
  Staged homes;
};

} // namespace

std::unique_ptr<Layout> createColumnLanes(Task &task, const Sweep &sweep) {
  return std::make_unique<ColumnLanes>(task, sweep);
}

} // namespace attn::cpu
