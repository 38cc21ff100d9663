#ifndef ATTN_CODEGEN_CLASSIFIER_H
#define ATTN_CODEGEN_CLASSIFIER_H

#include "Codegen/Classify.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace attn {

/// Inclusive bounds: i64 for integers, and i1 for booleans.
struct Interval {
  Expr low, high;
  /// Both bounds are below 2^bits in magnitude; 63 rules out nothing.
  unsigned bits = 63;
};

/// Bounds the values of a kernel's body over the scanner's tile.
class Classifier {
public:
  Classifier(Scanner &scanner, Effort effort)
      : scanner(scanner), b(scanner.uniforms.b), axes(scanner.uniforms.axes),
        rows(scanner.rows), columns(scanner.columns), effort(effort) {}

  Interval bound(mlir::Value value) {
    if (auto found = known.find(value); found != known.end())
      return found->second;
    Interval interval = compute(value);
    return known[value] = interval;
  }

private:
  static constexpr int64_t lowest = std::numeric_limits<int64_t>::min();
  static constexpr int64_t highest = std::numeric_limits<int64_t>::max();

  // Intervals.cpp
  /// A bound on an integer's magnitude that needs no code.
  static unsigned bitsOf(mlir::Value value);
  Interval compute(mlir::Value value);
  Interval ofUniform(const Expr &value);
  Interval ofAxis(mlir::Value axis);
  std::optional<Interval> ofOp(mlir::Operation *op);
  std::optional<Interval> ofComparison(mlir::arith::CmpIOp op);
  Interval ofSelect(mlir::arith::SelectOp op);
  Interval ofCommonBits(const Interval &x, const Interval &y);
  Interval ofArithmetic(mlir::Operation *op);
  std::optional<Interval> ofDivision(mlir::Operation *op);

  // LoadedBounds.cpp
  Interval scan(mlir::Value value);
  kernel::LoadOp findTable(mlir::Value value) const;
  Expr scanTable(kernel::LoadOp table, const Scanner::Bounds &bounds,
                 Scanner::Read read);

  Expr widen(const Expr &value) {
    mlir::Type i64 = b.getI64Type();
    mlir::Value from = b.value(value, i64);
    return from.getType().isIndex() || from.getType() == i64
               ? b.indexCast(b(from), i64)
               : b.make<mlir::arith::ExtSIOp>(i64, from);
  }
  Interval anything(mlir::Type type) {
    if (type.isInteger(1))
      return {b.constant(false, type), b.constant(true, type)};
    return {widen(lowest), widen(highest)};
  }

  Scanner &scanner;
  Emitter &b;
  const kernel::AxisInfo &axes;
  const Strip &rows, &columns;
  Effort effort;
  llvm::DenseMap<mlir::Value, Interval> known;
};

} // namespace attn

#endif // ATTN_CODEGEN_CLASSIFIER_H
