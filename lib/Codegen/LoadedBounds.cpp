// Bounds on loaded values, which interval arithmetic cannot follow.

#include "Codegen/Classifier.h"

using namespace mlir;

namespace attn {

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
    return axes.isMatrix(index) ||
           llvm::any_of(
               llvm::concat<const Value>(rows.group->axes, columns.group->axes),
               [&](Value axis) { return !axes.stepAlong(index, axis); });
  };
  return load && axes.isMatrix(value) &&
                 llvm::any_of(load.getIndices(), repeats)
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
  if (effort == Effort::Indices || axes.uses<tile::ContractOp>(value))
    return anything(value.getType());
  bool mayEvaluate = !axes.isMatrix(value) || effort == Effort::Area;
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
    return boolean ? b.make<arith::ExtSIOp>(type, at[scanned])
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

} // namespace attn
