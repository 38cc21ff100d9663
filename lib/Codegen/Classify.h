#ifndef ATTN_CODEGEN_CLASSIFY_H
#define ATTN_CODEGEN_CLASSIFY_H

#include "Codegen/Evaluator.h"

namespace attn {

/// What is known of a predicate over a tile: it is dead unless `any`, full if
/// `all`, and mixed otherwise. Doubt gives mixed.
struct Liveness {
  Expr any, all;
};

/// How hard to look at values that interval arithmetic cannot follow.
enum class Effort {
  /// Read no memory that varies within the tile.
  Indices,
  /// Scan those that vary along the rows or the columns, but not both.
  Lines,
  /// Scan the whole tile if need be.
  Area,
};

/// A back end's way to find the least and the greatest of some integers.
class Scanner {
public:
  /// One element each.
  struct Bounds {
    Tile low, high;

    void include(const Expr &element) const;
  };
  using Read = llvm::function_ref<Expr(Evaluator &)>;

  Scanner(const Evaluator &uniforms, const Strip &rows, const Strip &columns)
      : uniforms(uniforms), rows(rows), columns(columns) {}
  virtual ~Scanner() = default;

  /// Widens `bounds` by one result of `read`, which binds what it needs.
  virtual void includePoint(const Bounds &bounds, Read read) = 0;
  /// Widens `bounds` by `read` wherever in the tile `value` may differ.
  virtual void includeTile(const Bounds &bounds, mlir::Value value,
                           Read read) = 0;

  /// Knows what is the same throughout the tile.
  const Evaluator &uniforms;
  /// The tile. Neither strip may be empty.
  const Strip &rows, &columns;
};

/// Emits code that classifies the scanner's tile, by interval arithmetic over
/// its indices. A tile of nothing but fills is dead, unless it `visitsFills`.
Liveness classify(Scanner &scanner, const tile::Predicates &predicates,
                  Effort effort, const Expr &visitsFills = false);

/// Visits the tiles of `range` that `isLive` does not rule out. Dead stretches
/// cost time logarithmic in their length.
void forEachLiveTile(Emitter &b, const Strip &range, int64_t tileColumns,
                     llvm::function_ref<Expr(const Strip &)> isLive,
                     llvm::function_ref<void(const Strip &)> body);

} // namespace attn

#endif // ATTN_CODEGEN_CLASSIFY_H
