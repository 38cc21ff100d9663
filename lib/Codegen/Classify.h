#ifndef ATTN_CODEGEN_CLASSIFY_H
#define ATTN_CODEGEN_CLASSIFY_H

#include "Codegen/Task.h"

namespace attn {

/// What is known of a predicate over a tile: it is dead unless `any`, full if
/// `all`, and mixed otherwise. Doubt gives mixed.
struct Liveness {
  Expr any, all;
};

/// How hard to look at values that interval arithmetic cannot follow.
enum class Effort {
  /// Scan those that vary along the rows or the columns, but not both.
  Lines,
  /// Scan the whole tile if need be.
  Area,
};

/// Emits code that classifies a tile of a sweep, by interval arithmetic over
/// its indices. Neither span may be empty. A null predicate is always true.
Liveness classify(Task &task, mlir::Value predicate, const Span &rows,
                  const Span &columns, Effort effort, int64_t vectorBytes);

} // namespace attn

#endif // ATTN_CODEGEN_CLASSIFY_H
