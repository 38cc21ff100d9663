// Reading a tensor through subscripts, forwards and backwards.

#ifndef ATTN_AUTODIFF_READS_H
#define ATTN_AUTODIFF_READS_H

#include "Autodiff/Writer.h"

namespace attn::autodiff {

/// The transpose of `read`: gives each element of its tensor the sum of the
/// `terms` at the indices that read it.
mlir::Value sumInto(OpWriter &writer, OpAxes domain, mlir::Value terms,
                    const Formula &read);

/// Writes out the reads of a matrix that is made from something smaller, as a
/// bias is from a table. Its gradient then goes straight to the table, with no
/// sum the size of the matrix in between.
class MatrixExpander {
public:
  explicit MatrixExpander(const OpWriter &writer) : writer(writer) {}
  std::optional<Formula> operator()(const Formula &read);

private:
  const OpWriter &writer;
  /// What expanded matrices are made from, element by element.
  llvm::DenseSet<mlir::Value> parts;
  /// Shared values could double the work at each op.
  int remaining = 16;
};

} // namespace attn::autodiff

#endif // ATTN_AUTODIFF_READS_H
