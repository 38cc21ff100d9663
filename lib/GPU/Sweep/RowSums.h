#ifndef ATTN_GPU_SWEEP_ROWSUMS_H
#define ATTN_GPU_SWEEP_ROWSUMS_H

#include "GPU/Sweep/Parts.h"

namespace attn::gpu {

/// What a sweep's consumers have gathered of one row, in one thread's
/// registers.
class RowSums {
public:
  /// `getPlaces` gives the positions in a consumer's width that this thread
  /// sums. Those past the end are never written.
  RowSums(const Sweep &sweep,
          llvm::function_ref<llvm::SmallVector<Expr>(size_t)> getPlaces);

  /// `value` at each of this thread's places; nothing if it is null.
  llvm::SmallVector<Expr> evaluateAcross(size_t consumer, const Point &at,
                                         mlir::Value value) const;

  /// Whether the consumer takes the column that `at` is in.
  Expr keeps(size_t consumer, Point &at) const;
  /// Takes one column. `values` are multiplied by its factor already.
  void addColumn(size_t consumer, const Expr &term,
                 llvm::SmallVector<Expr> values) const;
  /// Takes the sums of other columns.
  void add(size_t consumer, const Expr &max, const Expr &total,
           llvm::ArrayRef<Expr> weighted) const;
  void combineLanes(int64_t team) const;

  /// Stores that are not wide take place only where `ownsRow`.
  void write(const Point &row, const Output &output, const Expr &ownsRow) const;

private:
  struct Sums {
    Variable max, total;
    llvm::SmallVector<Expr> places;
    std::vector<Variable> weighted;
  };

  const Sweep &sweep;
  Emitter &b;
  std::vector<Sums> sums;
};

} // namespace attn::gpu

#endif // ATTN_GPU_SWEEP_ROWSUMS_H
