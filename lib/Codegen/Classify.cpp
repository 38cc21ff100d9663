#include "Codegen/Classify.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace attn {
namespace {

constexpr int64_t lowest = std::numeric_limits<int64_t>::min();
constexpr int64_t highest = std::numeric_limits<int64_t>::max();
/// No axis is longer than memory is large.
constexpr unsigned indexBits = 48;

/// Inclusive bounds: i64 for integers, and i1 for booleans.
struct Interval {
  Expr low, high;
  /// Both bounds are below 2^bits in magnitude; 63 rules out nothing.
  unsigned bits = 63;
};

class Classifier {
public:
  Classifier(Scanner &scanner, Effort effort)
      : scanner(scanner), b(scanner.uniforms.b), axes(scanner.uniforms.axes),
        rows(scanner.rows), columns(scanner.columns), effort(effort) {}

  Interval bound(Value value) {
    if (auto found = known.find(value); found != known.end())
      return found->second;
    Interval interval = compute(value);
    return known[value] = interval;
  }

private:
  Interval compute(Value value);
  Interval ofUniform(const Expr &value);
  Interval ofAxis(Value axis);
  std::optional<Interval> ofOp(Operation *op);
  std::optional<Interval> ofComparison(arith::CmpIOp op);
  Interval ofSelect(arith::SelectOp op);
  Interval ofArithmetic(Operation *op);
  std::optional<Interval> ofDivision(Operation *op);
  Interval scan(Value value);
  kernel::LoadOp findTable(Value value) const;
  Expr scanTable(kernel::LoadOp table, const Scanner::Bounds &bounds,
                 Scanner::Read read);

  bool isMatrix(Value value) const {
    return axes.varies(value, Role::Row) && axes.varies(value, Role::Column);
  }
  Expr widen(const Expr &value) {
    Type i64 = b.getI64Type();
    Value from = b.value(value, i64);
    return from.getType().isIndex() || from.getType() == i64
               ? b.indexCast(b(from), i64)
               : b.make<arith::ExtSIOp>(i64, from);
  }
  Interval anything(Type type) {
    if (type.isInteger(1))
      return {b.constant(false, type), b.constant(true, type)};
    return {widen(lowest), widen(highest)};
  }

  Scanner &scanner;
  Emitter &b;
  const kernel::Axes &axes;
  const Span &rows, &columns;
  Effort effort;
  DenseMap<Value, Interval> known;
};

/// A bound on an integer's magnitude that needs no code.
unsigned bitsOf(Value value) {
  if (std::optional<int64_t> constant = getConstantIntValue(value))
    return APInt(64, *constant, /*isSigned=*/true).getSignificantBits();
  Operation *op = value.getDefiningOp();
  if (isa_and_nonnull<arith::ExtSIOp, arith::ExtUIOp>(op))
    return op->getOperand(0).getType().getIntOrFloatBitWidth();
  // Index arguments are sizes and axes.
  if (auto cast = dyn_cast_if_present<arith::IndexCastOp>(op))
    return bitsOf(cast.getIn());
  return !op && value.getType().isIndex() ? indexBits : 63;
}

/// Whether `value` is an integer that i64 arithmetic describes exactly.
bool isWide(Value value) {
  return value.getType().isIndex() || value.getType().isInteger(64);
}

Interval Classifier::compute(Value value) {
  if (Expr uniform = scanner.uniforms.find(value); !uniform.isNull())
    return ofUniform(uniform);
  if (isa<BlockArgument>(value))
    return ofAxis(value);
  std::optional<Interval> interval = ofOp(value.getDefiningOp());
  return interval ? *interval : scan(value);
}

Interval Classifier::ofUniform(const Expr &value) {
  if (value.getType().isInteger(1))
    return {value, value};
  Expr wide = widen(value);
  return {wide, wide, bitsOf(value.getValue())};
}

Interval Classifier::ofAxis(Value axis) {
  const Span &span = axes.varies(axis, Role::Row) ? rows : columns;
  const AxisGroup &group = *span.group;
  // An axis covers its whole extent once an earlier axis has moved.
  Expr moved = false;
  for (auto [its, first, last, extent] :
       llvm::zip(group.axes, group.split(span.begin),
                 group.split(span.end() - 1), group.extents)) {
    known[its] = {widen(select(moved, 0, first)),
                  widen(select(moved, extent - 1, last)), indexBits};
    moved = moved | (first < last);
  }
  return known[axis];
}

std::optional<Interval> Classifier::ofOp(Operation *op) {
  auto operand = [&](unsigned i) { return bound(op->getOperand(i)); };
  auto monotonic = [&](Expr (*function)(const Expr &, const Expr &)) {
    Interval x = operand(0), y = operand(1);
    return Interval{function(x.low, y.low), function(x.high, y.high),
                    std::max(x.bits, y.bits)};
  };
  Value result = op->getResult(0);
  if (auto choice = dyn_cast<arith::SelectOp>(op))
    return ofSelect(choice);

  if (result.getType().isInteger(1)) {
    if (auto comparison = dyn_cast<arith::CmpIOp>(op))
      return ofComparison(comparison);
    if (isa<arith::AndIOp>(op))
      return monotonic(operator&);
    if (isa<arith::OrIOp>(op))
      return monotonic(operator|);
    if (isa<arith::XOrIOp>(op) && b(op->getOperand(1)).is(true))
      return Interval{!operand(0).high, !operand(0).low};
    return std::nullopt;
  }

  if (!isWide(result) || !llvm::all_of(op->getOperands(), isWide))
    return std::nullopt;
  if (isa<arith::IndexCastOp>(op))
    return operand(0);
  if (isa<arith::MinSIOp>(op))
    return monotonic(min);
  if (isa<arith::MaxSIOp>(op))
    return monotonic(max);
  if (isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op))
    return ofArithmetic(op);
  if (isa<math::AbsIOp>(op)) {
    Interval x = operand(0);
    Expr wraps = equal(x.low, lowest);
    return Interval{select(wraps, lowest, max(max(x.low, 0 - x.high), 0)),
                    select(wraps, highest, max(0 - x.low, x.high)), x.bits};
  }
  return ofDivision(op);
}

std::optional<Interval> Classifier::ofComparison(arith::CmpIOp op) {
  // One scan of a comparison says more than the bounds of a matrix would.
  auto isMatrixLoad = [&](Value x) {
    return isMatrix(x) && axes.uses<kernel::LoadOp>(x) && !isWide(x);
  };
  if (op.getLhs().getType().isInteger(1) ||
      llvm::any_of(op.getOperands(), isMatrixLoad))
    return std::nullopt;
  Interval x = bound(op.getLhs()), y = bound(op.getRhs());
  auto same = [&] {
    return Interval{(x.high <= y.low) & (y.high <= x.low),
                    (x.low <= y.high) & (y.low <= x.high)};
  };
  switch (op.getPredicate()) {
  case arith::CmpIPredicate::slt:
    return Interval{x.high < y.low, x.low < y.high};
  case arith::CmpIPredicate::sle:
    return Interval{x.high <= y.low, x.low <= y.high};
  case arith::CmpIPredicate::sgt:
    return Interval{x.low > y.high, x.high > y.low};
  case arith::CmpIPredicate::sge:
    return Interval{x.low >= y.high, x.high >= y.low};
  case arith::CmpIPredicate::eq:
    return same();
  case arith::CmpIPredicate::ne: {
    Interval equality = same();
    return Interval{!equality.high, !equality.low};
  }
  default:
    return std::nullopt;
  }
}

Interval Classifier::ofSelect(arith::SelectOp op) {
  Interval condition = bound(op.getCondition());
  Interval x = bound(op.getTrueValue()), y = bound(op.getFalseValue());
  auto choose = [&](const Expr &ifTrue, const Expr &ifFalse,
                    const Expr &either) {
    return select(condition.low, ifTrue,
                  select(condition.high, either, ifFalse));
  };
  bool boolean = op.getType().isInteger(1);
  return {
      choose(x.low, y.low, boolean ? x.low & y.low : min(x.low, y.low)),
      choose(x.high, y.high, boolean ? x.high | y.high : max(x.high, y.high)),
      std::max(x.bits, y.bits)};
}

Interval Classifier::ofArithmetic(Operation *op) {
  Interval x = bound(op->getOperand(0)), y = bound(op->getOperand(1));
  unsigned bits =
      isa<arith::MulIOp>(op) ? x.bits + y.bits : std::max(x.bits, y.bits) + 1;
  bool mayWrap = bits >= 63;
  if (mayWrap)
    for (Expr *end : {&x.low, &x.high, &y.low, &y.high})
      *end = b.make<arith::ExtSIOp>(b.getIntegerType(128), end->getValue());

  Interval result;
  if (isa<arith::AddIOp>(op)) {
    result = {x.low + y.low, x.high + y.high, bits};
  } else if (isa<arith::SubIOp>(op)) {
    result = {x.low - y.high, x.high - y.low, bits};
  } else {
    Expr p = x.low * y.low, q = x.low * y.high, r = x.high * y.low,
         s = x.high * y.high;
    result = {min(min(p, q), min(r, s)), max(max(p, q), max(r, s)), bits};
  }
  if (!mayWrap)
    return result;
  Expr fits = (result.low >= lowest) & (result.high <= highest);
  auto narrow = [&](const Expr &end) {
    return b.make<arith::TruncIOp>(b.getI64Type(), end.getValue());
  };
  return {select(fits, narrow(result.low), lowest),
          select(fits, narrow(result.high), highest)};
}

std::optional<Interval> Classifier::ofDivision(Operation *op) {
  if (!isa<arith::FloorDivSIOp, arith::DivUIOp, arith::RemUIOp, arith::ShRSIOp>(
          op))
    return std::nullopt;
  Expr by = scanner.uniforms.find(op->getOperand(1));
  if (by.isNull())
    return std::nullopt;
  by = widen(by);
  Interval x = bound(op->getOperand(0));
  auto apply = [&](const Expr &end) {
    return b(b.create(b.getLoc(), op->getName().getIdentifier(),
                      {end.getValue(), by.getValue()}, by.getType())
                 ->getResult(0));
  };
  if (isa<arith::ShRSIOp>(op))
    return Interval{apply(x.low), apply(x.high), x.bits};

  Expr valid = by > 0;
  if (!isa<arith::FloorDivSIOp>(op))
    valid = valid & (x.low >= 0);
  by = max(by, 1);
  Interval result{apply(x.low), apply(x.high)};
  if (isa<arith::RemUIOp>(op)) {
    Expr onePeriod = equal(x.low / by, x.high / by);
    result = {select(onePeriod, result.low, 0),
              select(onePeriod, result.high, by - 1)};
  }
  return Interval{select(valid, result.low, lowest),
                  select(valid, result.high, highest)};
}

/// The one load that a matrix comes from, if many of its elements read the same
/// entry: a mask given for each block, or for each distance.
kernel::LoadOp Classifier::findTable(Value value) const {
  SmallVector<Value> sources;
  axes.walkBack(value, [&](Value part) {
    bool isSource =
        isa<BlockArgument>(part) || part.getDefiningOp<kernel::LoadOp>();
    if (isSource && !axes.isUniform(part))
      sources.push_back(part);
    return !isSource;
  });
  auto load = sources.size() == 1 ? sources[0].getDefiningOp<kernel::LoadOp>()
                                  : nullptr;
  auto repeats = [&](Value index) {
    return isMatrix(index) ||
           llvm::any_of(
               llvm::concat<const Value>(rows.group->axes, columns.group->axes),
               [&](Value axis) { return !axes.stepAlong(index, axis); });
  };
  return load && isMatrix(value) && llvm::any_of(load.getIndices(), repeats)
             ? load
             : nullptr;
}

/// Visits the entries within the bounds of the table's indices, if those are in
/// range and no more than the tile has rows and columns. Gives whether it did.
Expr Classifier::scanTable(kernel::LoadOp table, const Scanner::Bounds &bounds,
                           Scanner::Read read) {
  Value guard = table.getGuard();
  Expr budget = widen(rows.count + columns.count), entries = 1;
  Expr isSmall = guard ? bound(guard).low : true;
  SetVector<Value> indices;
  for (Value index : table.getIndices()) {
    if (axes.isUniform(index) || !indices.insert(index))
      continue;
    Interval range = bound(index);
    isSmall = isSmall & (range.low >= 0) & (range.high - range.low < budget);
    entries = min(entries, budget + 1) * (range.high - range.low + 1);
  }
  isSmall = isSmall & (entries <= budget);

  SmallVector<Expr> position;
  auto visitFrom = [&](auto &self) -> void {
    if (position.size() < indices.size()) {
      Interval range = bound(indices[position.size()]);
      Type type = b.getIndexType();
      b.forRange(b.indexCast(range.low, type),
                 b.indexCast(range.high + 1, type), 1, [&](const Expr &index) {
                   position.push_back(index);
                   self(self);
                   position.pop_back();
                 });
      return;
    }
    scanner.includePoint(bounds, [&](Evaluator &at) {
      for (auto [index, value] : llvm::zip(indices, position))
        at.assume(index, value);
      if (guard)
        at.assume(guard, true);
      return read(at);
    });
  };
  b.ifThen(isSmall, [&] { visitFrom(visitFrom); });
  return isSmall;
}

/// Finds bounds by evaluating `value` throughout the tile.
Interval Classifier::scan(Value value) {
  if (effort == Effort::Indices || axes.uses<kernel::DotOp>(value))
    return anything(value.getType());
  bool mayEvaluate = !isMatrix(value) || effort == Effort::Area;
  kernel::LoadOp table = findTable(value);
  if (!mayEvaluate && !table)
    return anything(value.getType());

  bool boolean = value.getType().isInteger(1);
  // Narrow numbers take fewer instructions to compare.
  Value scanned = value;
  if (auto extension = value.getDefiningOp<arith::ExtSIOp>())
    scanned = extension.getIn();
  Type type = boolean                       ? b.getI8Type()
              : scanned.getType().isIndex() ? b.getI64Type()
                                            : scanned.getType();
  unsigned width = type.getIntOrFloatBitWidth();

  Tile low(b.stack(MemRefType::get(1, type)));
  Tile high(b.stack(MemRefType::get(1, type)));
  int64_t least = llvm::minIntN(width), most = llvm::maxIntN(width);
  low.store(b, most);
  high.store(b, least);
  auto read = [&](Evaluator &at) {
    return boolean ? b.make<arith::ExtSIOp>(type, at[scanned].getValue())
                   : b.indexCast(at[scanned], type);
  };
  Expr isDone = table ? scanTable(table, {low, high}, read) : false;
  b.ifThen(!isDone, [&] {
    if (!mayEvaluate) {
      low.store(b, boolean ? -1 : least);
      high.store(b, boolean ? 0 : most);
      return;
    }
    scanner.includeTile({low, high}, value, read);
  });
  // True was extended to -1.
  if (boolean)
    return {high.load(b) < 0, low.load(b) < 0};
  return {widen(low.load(b)), widen(high.load(b)), bitsOf(value)};
}

} // namespace

Liveness classify(Scanner &scanner, Value predicate, Effort effort) {
  if (!predicate)
    return {true, true};
  Interval truth = Classifier(scanner, effort).bound(predicate);
  return {truth.high, truth.low};
}

void forEachLiveTile(Emitter &b, const Span &range, int64_t tileColumns,
                     function_ref<Expr(const Span &)> isLive,
                     function_ref<void(const Span &)> body) {
  Variable done(b, 0), leap(b, tileColumns);
  b.whileLoop([&] { return done.get() < range.count; },
              [&] {
                Expr offset = done.get(), length = leap.get();
                b.ifThen(
                    isLive(range.part(offset, length)),
                    [&] {
                      b.ifThen(
                          length > tileColumns, [&] { leap.set(length / 2); },
                          [&] {
                            body(range.part(offset, tileColumns));
                            done.set(offset + tileColumns);
                          });
                    },
                    [&] {
                      done.set(offset + length);
                      leap.set(length * 2);
                    });
              });
}

} // namespace attn
