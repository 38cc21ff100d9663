#include "CPU/Emit/Sweep.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace attn::cpu {

Sweep::Sweep(Emitter &b, kernel::SweepOp op, const Tiles &tiles)
    : b(b), program(op), tiles(tiles), batch(b, axes, Role::Batch),
      rows(b, axes, Role::Row), columns(b, axes, Role::Column),
      width(b, axes, Role::Width), parts(b, axes, Role::Part) {
  for (tile::ContractOp product : program.products) {
    Dot &dot = dots.emplace_back(
        Dot{product.getLhs(), product.getRhs(), product,
            AxisGroup(b, axes, Role::Depth, product.getDepth())});
    // Pairs sum in another order, so the sweep must not decide for such a dot.
    bool suitsPairs =
        product.getOrdered() || !liesAlong(dot.column, columns, dot.depth);
    dot.isPaired = takesPairs(product) && !dot.depth.axes.empty() &&
                   (dot.depth.extents.back() % 2).is(0) && suitsPairs;
  }
  SmallVector<Value> allValues;
  for (const tile::Reduction &sum : program.reductions) {
    widths.emplace_back(b, axes, Role::Width, sum.width);
    if (sum.values)
      allValues.push_back(sum.values);
  }
  if (allValues.size() == 1 && tiles.tasks == 0)
    values = allValues[0];
}

static kernel::SweepOp getProgram(BlockOp op) {
  return cast<kernel::SweepOp>(op.getProgram().front().front());
}

Sweep::Sweep(Emitter &b, BlockOp op)
    : Sweep(b, getProgram(op), Tiles::read(getProgram(op))) {
  blockOp = op;
  batchPosition = b(op.getBatch());
  mostSiblings = b(op.getSiblings());
  block = getStrip(rows, op.getFirstRow(), op.getRows());
  blockRows = b(op.getCapacity());
  range = getStrip(columns, op.getFirstColumn(), op.getColumns());
  part = b(op.getPart());
  if (op.getNextBatch())
    following = {b(op.getNextBatch()), b(op.getNextRow())};
  if (op.getColumnStates())
    columnStates = Tile(op.getColumnStates(), b(op.getOffset()));
  survey = op.getSurvey();
  for (QueueOp found : op.getSchedule().getOps<QueueOp>())
    queue = found;
}

void Sweep::emitBlock() const {
  Value states = columnStates.getBuffer();
  blockOp = b.emit<BlockOp>(batchPosition, mostSiblings, block.begin,
                            block.count, blockRows, range.begin, range.count,
                            part, following ? following->batch : Expr(),
                            following ? following->row : Expr(), states,
                            states ? columnStates.getOffset() : Expr(),
                            survey ? b.getI64IntegerAttr(*survey) : nullptr);
  blockOp.getSchedule().emplaceBlock();
  Block &body = blockOp.getProgram().emplaceBlock();
  axes.getKernel()->moveBefore(&body, body.end());
}

void forEachBlock(func::FuncOp function, bool isScheduled,
                  function_ref<void(Task &, Sweep &)> body) {
  function.walk([&](BlockOp op) {
    Block &schedule = op.getSchedule().front();
    if (schedule.empty() == isScheduled)
      return;
    // Sizes are worked out once, ahead of the launch.
    Emitter b(op.getLoc(), op->getParentOfType<kernel::LaunchOp>());
    Sweep sweep(b, op);
    b.setInsertionPointToStart(&schedule);
    Task task(b, sweep.axes);
    task.enterBatch(sweep.batch, sweep.batchPosition);
    body(task, sweep);
  });
}

Expr Sweep::countSiblings(const Expr &first) const {
  if (mostSiblings.is(1))
    return 1;
  Expr length = max(batch.extents.back(), 1);
  return min(mostSiblings, length - first % length);
}

void Sweep::forEachSibling(Task &task, function_ref<void()> body) const {
  b.forRange(0, countSiblings(batchPosition), 1,
             [&](const Expr &number) { inSibling(task, number, body); });
}

void Sweep::inSibling(Task &task, const Expr &number,
                      function_ref<void()> body) const {
  if (number.is(0))
    return body();
  llvm::SaveAndRestore enter(sibling, number);
  task.inBatch(batch, batchPosition + number, body);
}

Liveness Sweep::classify(Task &task, const tile::Predicates &predicates,
                         const Strip &someRows, const Strip &someColumns,
                         Effort effort, const Expr &visitsFills) const {
  // The op gets a copy of all that the predicates need and the task lacks.
  IRMapping copies;
  SetVector<Value> own(rows.axes.begin(), rows.axes.end());
  own.insert_range(columns.axes);
  DenseSet<Operation *> needed;
  axes.walkBack(predicates.getAll(), [&](Value part) {
    if (Expr known = task.uniform(part); !known.isNull())
      copies.map(part, known.getValue());
    else if (axes.isAxis(part))
      own.insert(part);
    else
      needed.insert(part.getDefiningOp());
    return !copies.contains(part);
  });
  bool byHead = effort != Effort::Indices && tiles.rowLanes &&
                rows.axes.size() > 1 &&
                (axes.of(predicates.getAll()) & axes.of(rows.axes.back()));
  auto op = b.emit<ClassifyOp>(
      llvm::map_to_vector(own, [&](Value x) { return axes.getExtent(x); }),
      someRows.begin, someRows.count, someColumns.begin, someColumns.count,
      visitsFills,
      llvm::map_to_vector(
          own, [&](Value x) { return static_cast<int32_t>(axes.getRole(x)); }),
      llvm::to_underlying(effort), tiles.lanes, byHead);

  OpBuilder::InsertionGuard guard(b);
  Block *body = b.createBlock(&op.getRegion());
  for (Value axis : own)
    copies.map(axis, body->addArgument(axis.getType(), axis.getLoc()));
  for (Operation *inner : axes.getOps())
    if (needed.contains(inner))
      b.clone(*inner, copies);
  auto copyOf = [&](Value x) { return copies.lookupOrDefault(x); };
  tile::SkipOp::create(b, llvm::map_to_vector(predicates.live, copyOf),
                       copyOf(predicates.unfilled), /*products=*/Value());
  return {b(op.getAny()), b(op.getAll())};
}

bool Sweep::isBlocked(const Dot &dot) const {
  std::optional<int64_t> depth = dot.depth.size.getConstant();
  return tiles.rowLanes && (!depth || *depth > tiles.wholeDepth);
}

Expr paddedStride(const Expr &count) {
  constexpr int64_t floatsPerLine = 16;
  return (ceilDiv(count, floatsPerLine) | 1) * floatsPerLine;
}

} // namespace attn::cpu
