#ifndef ATTN_CODEGEN_TILE_H
#define ATTN_CODEGEN_TILE_H

#include "Codegen/Emitter.h"
#include "Kernel/AxisInfo.h"

namespace attn {

using kernel::Role;

/// A kernel's axes of one role, numbered as one in row-major order.
struct AxisGroup {
  AxisGroup(Emitter &b, const kernel::AxisInfo &all, Role role,
            mlir::ValueRange axes);
  AxisGroup(Emitter &b, const kernel::AxisInfo &all, Role role)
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
struct Strip {
  Strip(const AxisGroup &group) : Strip(group, 0, group.size) {}
  Strip(const AxisGroup &group, Expr begin, Expr count)
      : group(&group), begin(begin), count(count) {}

  Role getRole() const { return group->role; }
  Expr end() const { return begin + count; }
  Strip withCount(Expr newCount) const { return {*group, begin, newCount}; }
  /// Up to `limit` positions, from `offset` into this strip.
  Strip part(const Expr &offset, const Expr &limit) const {
    return {*group, begin + offset, min(count - offset, limit)};
  }

  const AxisGroup *group;
  Expr begin, count;
  /// The axes' indices at `begin`, if only the last changes within the strip.
  llvm::SmallVector<Expr> runStart;
};

/// Cuts `strip` into parts of `size` positions; the last may be shorter.
void forEachPart(Emitter &b, const Strip &strip, const Expr &size,
                 llvm::function_ref<void(const Strip &)> body);

/// Scratch memory addressed by the positions of some roles.
class Tile {
public:
  Tile() = default;
  /// `buffer` is a memref of rank 1.
  explicit Tile(mlir::Value buffer, Expr offset = 0)
      : buffer(buffer), offset(offset) {}

  /// Adds a dimension whose first element holds position `origin`.
  Tile along(Role role, Expr stride, Expr origin = 0) const;
  /// The tile whose position `i` along `role` is this one's `first + i * step`.
  Tile every(Role role, const Expr &first, int64_t step) const;
  Tile advanced(const Expr &elements) const;
  /// One of two tiles that have the same element type and roles.
  static Tile choose(Emitter &b, const Expr &condition, const Tile &first,
                     const Tile &second);
  bool has(Role role) const;
  mlir::Value getBuffer() const { return buffer; }
  const Expr &getOffset() const { return offset; }
  mlir::Type getElementType() const;

  /// A strided memref of those of `strips` that the tile has, in their order.
  mlir::Value view(Emitter &b, llvm::ArrayRef<Strip> strips) const;

  /// For tiles without dimensions.
  Expr load(Emitter &b) const;
  void store(Emitter &b, const Expr &value) const;

private:
  struct Dimension {
    Role role;
    Expr stride, origin;
  };
  mlir::Value buffer;
  Expr offset = 0;
  llvm::SmallVector<Dimension, 2> dimensions;
};

} // namespace attn

#endif // ATTN_CODEGEN_TILE_H
