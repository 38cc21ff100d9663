#ifndef ATTN_CODEGEN_TILE_H
#define ATTN_CODEGEN_TILE_H

#include "Codegen/Emitter.h"
#include "Kernel/Axes.h"

namespace attn {

using kernel::Role;

/// A kernel's axes of one role, numbered as one in row-major order.
struct AxisGroup {
  AxisGroup(Emitter &b, const kernel::Axes &all, Role role,
            mlir::ValueRange axes);
  AxisGroup(Emitter &b, const kernel::Axes &all, Role role)
      : AxisGroup(b, all, role, all.withRole(role)) {}

  /// Each axis's index at a position of the group.
  llvm::SmallVector<Expr> split(const Expr &position) const {
    return delinearize(position, extents);
  }

  Role role;
  llvm::SmallVector<mlir::Value> axes;
  llvm::SmallVector<Expr> extents;
  Expr size = 1;
};

/// Consecutive positions of a group.
struct Span {
  Span(const AxisGroup &group) : Span(group, 0, group.size) {}
  Span(const AxisGroup &group, Expr begin, Expr count)
      : group(&group), begin(begin), count(count) {}

  Role getRole() const { return group->role; }
  Expr end() const { return begin + count; }
  Span withCount(Expr newCount) const { return {*group, begin, newCount}; }
  /// Up to `limit` positions, from `offset` into this span.
  Span part(const Expr &offset, const Expr &limit) const {
    return {*group, begin + offset, min(count - offset, limit)};
  }

  const AxisGroup *group;
  Expr begin, count;
  /// The axes' indices at `begin`, if only the last changes within the span.
  llvm::SmallVector<Expr> runStart;
};

/// Cuts `span` into parts of `size` positions; the last may be shorter.
void forEachPart(Emitter &b, const Span &span, const Expr &size,
                 llvm::function_ref<void(const Span &, Expr number)> body);

/// Cuts `span` wherever the last axis starts again, so that vector code needs
/// no division and can see that its loads are contiguous.
void forEachRun(Emitter &b, const Span &span,
                llvm::function_ref<void(const Span &)> body);

/// Scratch memory addressed by the positions of some roles.
class Tile {
public:
  Tile() = default;
  /// `buffer` is a memref of rank 1.
  explicit Tile(mlir::Value buffer, Expr offset = 0)
      : buffer(buffer), offset(offset) {}

  /// Adds a dimension whose first element holds position `origin`.
  Tile along(Role role, Expr stride, Expr origin = 0) const;
  Tile advanced(const Expr &elements) const;
  bool has(Role role) const;
  mlir::Value getBuffer() const { return buffer; }
  mlir::Type getElementType() const;

  /// A strided memref of those of `spans` that the tile has, in their order.
  mlir::Value view(Emitter &b, llvm::ArrayRef<Span> spans) const;

  /// For tiles without dimensions.
  Expr load(Emitter &b) const;
  void store(Emitter &b, const Expr &value) const;

private:
  struct Dimension {
    Role role;
    Expr stride, origin;
  };
  mlir::Value buffer;
  Expr offset;
  llvm::SmallVector<Dimension, 2> dimensions;
};

} // namespace attn

#endif // ATTN_CODEGEN_TILE_H
