#include "CPU/Emit/Task.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace attn::cpu {

void forEachRun(Emitter &b, const Strip &strip,
                function_ref<void(const Strip &)> body) {
  const AxisGroup &group = *strip.group;
  if (group.axes.size() <= 1 || !strip.runStart.empty()) {
    body(strip);
    return;
  }
  Expr end = strip.end();
  Variable next(b, strip.begin);
  b.whileLoop([&] { return next.get() < end; },
              [&] {
                Strip run(group, next.get(), 0);
                run.runStart = group.split(run.begin);
                run.count = min(end - run.begin,
                                group.extents.back() - run.runStart.back());
                body(run);
                next.set(run.end());
              });
}

static size_t dimensionOf(const Loops &loops, Role role) {
  return llvm::find_if(
             loops.strips,
             [&](const Strip &its) { return its.getRole() == role; }) -
         loops.strips.begin();
}

static void annotate(Operation *op, const Loops &loops) {
  auto set = [&](StringRef name, int64_t value) {
    op->setDiscardableAttr(name, Builder(op).getI64IntegerAttr(value));
  };
  set(vectorDimName, static_cast<int64_t>(dimensionOf(loops, loops.vector)));
  set(lanesName, loops.lanes);
  if (loops.steps > 1)
    set(stepsName, loops.steps);
  if (loops.isIdempotent)
    op->setDiscardableAttr(idempotentName, Builder(op).getUnitAttr());
  if (!loops.unrolled.empty())
    op->setDiscardableAttr(
        unrolledDimsName,
        Builder(op).getDenseI64ArrayAttr(
            llvm::map_to_vector(loops.unrolled, [&](Role role) {
              return static_cast<int64_t>(dimensionOf(loops, role));
            })));
}

//===----------------------------------------------------------------------===//
// Task
//===----------------------------------------------------------------------===//

void Task::launch(Emitter &b, const kernel::AxisInfo &axes, const Expr &count,
                  function_ref<void(Task &, Expr)> body) {
  auto op = kernel::LaunchOp::create(b, b.value(count));
  OpBuilder::InsertionGuard guard(b);
  Type index = b.getIndexType();
  b.createBlock(&op.getRegion(), {}, {index, index}, {b.getLoc(), b.getLoc()});
  Task task(b, axes);
  body(task, b(op.getBody()->getArgument(0)));
}

Value cloneOutOf(Emitter &b, Region &from, Value value) {
  IRMapping mapping;
  auto clone = [&](auto &self, Value part) -> Value {
    if (from.isAncestor(part.getParentRegion()) && !mapping.contains(part)) {
      for (Value operand : part.getDefiningOp()->getOperands())
        self(self, operand);
      b.clone(*part.getDefiningOp(), mapping);
    }
    return mapping.lookupOrDefault(part);
  };
  return clone(clone, value);
}

Tile Task::scratch(Type element, const Expr &elements) {
  Value count = b.value(elements);
  kernel::LaunchOp launch = getLaunch();
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(launch);
  count = cloneOutOf(b, launch->getRegion(0), count);
  b.setInsertionPointToStart(&launch->getRegion(0).front());
  return Tile(b.allocate(element, b(count)));
}

Tile Task::registers(Type element, int64_t elements) {
  return Tile(b.stack(MemRefType::get(elements, element)));
}

void Task::enterBatch(const AxisGroup &batch, const Expr &position) {
  uniforms->bind(batch, position);
  uniforms->evaluateKnown();
}

void Task::inBatch(const AxisGroup &batch, const Expr &position,
                   function_ref<void()> body) {
  Evaluator other(b, axes);
  llvm::SaveAndRestore enter(uniforms, &other);
  enterBatch(batch, position);
  body();
}

void Task::generic(const Loops &loops, const Staged &staged,
                   function_ref<void(Point &)> body) {
  Point point(*this, loops, staged);
  body(point);

  // Linalg reads loop bounds from operands, so a loop that no tile has needs
  // an operand that is all shape.
  b.setInsertionPoint(point.generic.op);
  for (const Strip &strip : loops.strips) {
    auto hasStrip = [&](auto &x) { return x.has(strip.getRole()); };
    if (llvm::none_of(point.inputs, hasStrip) &&
        llvm::none_of(point.outputs, hasStrip))
      point.read(registers(b.getI8Type(), 1).along(strip.getRole(), 0));
  }

  SmallVector<AffineMap> maps;
  auto viewOf = [&](const Tile &tile) {
    SmallVector<AffineExpr> results;
    for (auto [i, strip] : llvm::enumerate(loops.strips))
      if (tile.has(strip.getRole()))
        results.push_back(b.getAffineDimExpr(i));
    maps.push_back(
        AffineMap::get(loops.strips.size(), 0, results, b.getContext()));
    return tile.view(b, loops.strips);
  };
  auto inputs = llvm::map_to_vector(point.inputs, viewOf);
  auto outputs = llvm::map_to_vector(point.outputs, viewOf);
  point.generic.finish(inputs, outputs, maps);
  annotate(point.generic.op, loops);
}

void Task::genericInRuns(const Loops &loops, const Staged &staged,
                         function_ref<void(Point &)> body) {
  size_t vector = dimensionOf(loops, loops.vector);
  forEachRun(b, loops.strips[vector], [&](const Strip &run) {
    Loops inRun = loops;
    inRun.strips[vector] = run;
    generic(inRun, staged, body);
  });
}

void Task::fill(const Loops &loops, const Tile &tile, const Expr &value) {
  Value element = b.value(value, tile.getElementType());
  annotate(linalg::FillOp::create(b, element, tile.view(b, loops.strips)),
           loops);
}

void Task::transpose(int64_t lanes, const Strip &first, const Strip &second,
                     const Tile &from, const Tile &to) {
  auto whole = [&](const Strip &strip) {
    return strip.withCount(roundUp(strip.count, lanes));
  };
  Value source = from.view(b, {whole(first), whole(second)});
  Value target = to.view(b, {whole(second), whole(first)});
  linalg::TransposeOp::create(b, source, target, ArrayRef<int64_t>{1, 0})
      ->setDiscardableAttr(lanesName, b.getI64IntegerAttr(lanes));
}

//===----------------------------------------------------------------------===//
// Point
//===----------------------------------------------------------------------===//

Expr Point::read(const Tile &tile) {
  inputs.push_back(tile);
  return generic.read(tile.getElementType());
}

void Point::write(const Tile &tile, const Expr &value) {
  Type element = tile.getElementType();
  bool isBoolean = value.getEmitter() && value.getType().isInteger(1);
  Expr stored = isBoolean ? select(value, b.constant(1, element), 0) : value;
  update(tile, [&](const Expr &) { return stored; });
}

void Point::update(const Tile &tile, function_ref<Expr(Expr)> change) {
  outputs.push_back(tile);
  generic.update(tile.getElementType(), change);
}

Expr Point::position(Role role) {
  size_t dimension = dimensionOf(loops, role);
  return loops.strips[dimension].begin +
         b(linalg::IndexOp::create(b, dimension));
}

void Point::bindAxis(Value axis) {
  for (auto [dimension, strip] : llvm::enumerate(loops.strips)) {
    if (!llvm::is_contained(strip.group->axes, axis))
      continue;
    SmallVector<Expr> indices = strip.runStart;
    if (indices.empty())
      indices = strip.group->split(position(strip.getRole()));
    else
      indices.back() =
          indices.back() + b(linalg::IndexOp::create(b, dimension));
    for (auto [its, index] : llvm::zip(strip.group->axes, indices))
      if (find(its).isNull())
        assume(its, index);
  }
}

void Point::supply(Value value) {
  if (auto found = staged.find(value); found != staged.end()) {
    // Scratch holds booleans as wider numbers.
    Expr element = read(found->second);
    assume(value, value.getType().isInteger(1) ? !equal(element, 0) : element);
  } else if (isa<BlockArgument>(value)) {
    bindAxis(value);
  }
}

} // namespace attn::cpu
