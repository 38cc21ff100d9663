#include "CPU/Emit/Diagonals.h"
#include "CPU/Passes.h"

using namespace mlir;

namespace attn::cpu {

#define GEN_PASS_DEF_CLASSIFYTILES
#include "CPU/Passes.h.inc"

namespace {

/// Scans a tile with vectors.
class VectorScanner : public Scanner {
public:
  VectorScanner(Task &task, const Strip &rows, const Strip &columns,
                int64_t vectorBytes)
      : Scanner(task.getUniforms(), rows, columns), task(task),
        vectorBytes(vectorBytes) {}

  void includePoint(const Bounds &bounds, Read read) override;
  void includeTile(const Bounds &bounds, Value value, Read read) override;

private:
  Loops loopsOver(Value value, unsigned resultBits) const;
  void include(const Loops &loops, const Bounds &bounds, Read read);

  Task &task;
  int64_t vectorBytes;
};

} // namespace

/// Loops over the roles that `value` varies along, with lanes along its memory.
Loops VectorScanner::loopsOver(Value value, unsigned resultBits) const {
  const kernel::AxisInfo &axes = task.axes;
  auto liesAlongRows = [&](kernel::LoadOp load) {
    return axes.isContiguousAlong(load, rows.group->axes.back());
  };
  SmallVector<Strip, 3> strips{rows, columns};
  llvm::erase_if(strips, [&](const Strip &strip) {
    return !axes.varies(value, strip.getRole());
  });
  // The widest number on the way decides how many lanes are worth having. A
  // whole vector of bytes would be more than a panel or a short tile holds.
  unsigned widest = std::max(resultBits, 16U);
  if (strips.size() == 2 &&
      llvm::any_of(loadsBehind(axes, value), liesAlongRows))
    std::swap(strips[0], strips[1]);
  Role vector = strips.back().getRole();
  axes.walkBack(value, [&](Value part) {
    Type type = part.getType();
    if (axes.varies(part, vector))
      widest = std::max(
          widest,
          type.isIndex() ? 32U : std::min(32U, type.getIntOrFloatBitWidth()));
    return !part.getDefiningOp<kernel::LoadOp>();
  });
  return {.strips = strips,
          .vector = vector,
          .lanes = vectorBytes * 8 / widest,
          .isIdempotent = true};
}

void VectorScanner::include(const Loops &loops, const Bounds &bounds,
                            Read read) {
  task.generic(loops, [&](Point &at) {
    Expr element = read(at);
    at.update(bounds.low, [&](const Expr &old) { return min(old, element); });
    at.update(bounds.high, [&](const Expr &old) { return max(old, element); });
  });
}

void VectorScanner::includePoint(const Bounds &bounds, Read read) {
  include({{columns.withCount(1)}, Role::Column, 1}, bounds, read);
}

void VectorScanner::includeTile(const Bounds &bounds, Value value, Read read) {
  Loops loops =
      loopsOver(value, bounds.low.getElementType().getIntOrFloatBitWidth());
  if (task.axes.isMatrix(value) && followsDiagonals(task.axes, value)) {
    forEachRun(task.b, rows, [&](const Strip &rowRun) {
      forEachRun(task.b, columns, [&](const Strip &columnRun) {
        include({{crossDiagonals(rowRun, columnRun)}, Role::Row, loops.lanes},
                bounds, [&](Evaluator &at) {
                  at.bind(*columns.group, columnRun.begin);
                  return read(at);
                });
      });
    });
    return;
  }
  // One element speaks for a run along which the value stays the same.
  Strip inner = loops.strips.back();
  bool variesInRun =
      task.axes.of(value) & task.axes.of(inner.group->axes.back());
  forEachRun(task.b, inner, [&](Strip run) {
    if (!variesInRun)
      run.count = 1;
    loops.strips.back() = run;
    include(loops, bounds, read);
  });
}

static Liveness classify(Emitter &b, ClassifyOp op) {
  kernel::AxisInfo axes(op);
  Task task(b, axes);
  AxisGroup rows(b, axes, Role::Row), columns(b, axes, Role::Column);
  // What needs no axis, such as a constant, is known exactly.
  task.enterBatch(AxisGroup(b, axes, Role::Batch, {}), 0);
  Strip someRows(rows, b(op.getFirstRow()), b(op.getRows()));
  Strip someColumns(columns, b(op.getFirstColumn()), b(op.getColumns()));
  auto skip = cast<tile::SkipOp>(op.getBody()->back());
  auto classifyRows = [&](const Strip &strip) {
    VectorScanner scanner(task, strip, someColumns, op.getLanes() * 4);
    return attn::classify(scanner, {skip.getLive(), skip.getUnfilled()},
                          static_cast<Effort>(op.getScans()),
                          b(op.getVisitsFills()));
  };
  if (!op.getByHead() || rows.axes.empty())
    return classifyRows(someRows);

  // The last rows of one head and the first of the next would have all the
  // others between their bounds, so they are classified apart.
  Expr length = max(rows.extents.back(), 1);
  Expr head = select(someRows.count < length, length - someRows.begin % length,
                     someRows.count);
  Variable any(b, false), all(b, true);
  b.forRange(0, select(head < someRows.count, 2, 1), 1, [&](const Expr &half) {
    Expr isFirst = equal(half, 0);
    Liveness live = classifyRows(someRows.part(
        select(isFirst, 0, head), select(isFirst, head, someRows.count)));
    any.set(any.get() | live.any);
    all.set(all.get() & live.all);
  });
  return {any.get(), all.get()};
}

/// Visits a full tile whole, and a mixed one in the parts between its dead
/// columns.
static void
forEachLivePart(Emitter &b, const Strip &tile, int64_t step,
                function_ref<Liveness(const Strip &)> classify,
                function_ref<void(const Strip &, const Expr &isFull)> body) {
  Variable done(b, 0), leap(b, tile.count), start(b, 0), end(b, 0);
  Variable isFull(b, true), grows(b, true);
  // A mixed stretch is halved down to one step. After a dead or full one, all
  // the rest of the tile is tried.
  auto takeStretch = [&] {
    Strip stretch = tile.part(done.get(), leap.get());
    Liveness live = classify(stretch);
    Expr isMixed = live.any & !live.all;
    b.ifThen(
        isMixed & (stretch.count > step),
        [&] { leap.set(roundUp(stretch.count / 2, step)); },
        [&] {
          Expr isEmpty = equal(start.get(), end.get());
          Expr next = done.get() + stretch.count;
          done.set(next);
          leap.set(select(isMixed, step, tile.count));
          start.set(select(isEmpty & !live.any, next, start.get()));
          end.set(select(isEmpty | live.any, next, end.get()));
          isFull.set(isFull.get() & !isMixed);
          grows.set(isEmpty | live.any);
        });
  };
  auto takePart = [&] {
    start.set(done.get());
    end.set(done.get());
    isFull.set(true);
    grows.set(true);
    b.whileLoop([&] { return grows.get() & (done.get() < tile.count); },
                takeStretch);
    Strip part(*tile.group, tile.begin + start.get(), end.get() - start.get());
    b.ifThen(part.count > 0, [&] { body(part, isFull.get()); });
  };
  b.whileLoop([&] { return done.get() < tile.count; }, takePart);
}

static void expandLoop(ForLiveOp op) {
  Emitter b(op.getLoc(), op);
  auto inlineHere = [&](Region &region, ArrayRef<Expr> arguments) {
    IRRewriter(b).inlineBlockBefore(&region.front(), b.getBlock(),
                                    b.getInsertionPoint(), b.values(arguments));
  };
  auto question = cast<ClassifyOp>(op.getTest().front().back());
  auto test = [&](const Strip &some) {
    inlineHere(op.getTest(), {some.begin, some.count});
    Liveness live = classify(b, question);
    question.erase();
    return live;
  };
  auto visit = [&](const Strip &some, const Expr &isFull) {
    inlineHere(op.getRegion(), {some.begin, some.count, isFull});
  };
  AxisGroup columns(b, kernel::AxisInfo(question), Role::Column, {});
  Strip range(columns, b(op.getFirst()), b(op.getCount()));
  int64_t step = op.getStepAttr().getInt();
  if (op.getJoined())
    forEachLivePart(b, range, step, test, visit);
  else
    forEachLiveTile(
        b, range, step, [&](const Strip &some) { return test(some).any; },
        [&](const Strip &tile) { visit(tile, false); });
  op.erase();
}

namespace {

struct ClassifyTilesPass : impl::ClassifyTilesBase<ClassifyTilesPass> {
  void runOnOperation() override {
    getOperation().walk(expandLoop);
    getOperation().walk([](ClassifyOp op) {
      Emitter b(op.getLoc(), op);
      Liveness live = classify(b, op);
      op.replaceAllUsesWith(b.values({live.any, live.all}));
      op.erase();
    });
  }
};

} // namespace

} // namespace attn::cpu
