#include "Codegen/Tile.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace attn {

AxisGroup::AxisGroup(Emitter &b, const kernel::AxisInfo &all, Role role,
                     ValueRange axes)
    : role(role), axes(axes) {
  for (Value axis : axes) {
    extents.push_back(b(all.getExtent(axis)));
    size = size * extents.back();
  }
}

void forEachPart(Emitter &b, const Strip &strip, const Expr &size,
                 function_ref<void(const Strip &)> body) {
  bool dividesEvenly = strip.count.getConstant() && size.getConstant() &&
                       (strip.count % size).is(0);
  b.forRange(0, ceilDiv(strip.count, size), 1, [&](Expr number) {
    Strip part = strip.part(number * size, size);
    body(dividesEvenly ? part.withCount(size) : part);
  });
}

Tile Tile::along(Role role, Expr stride, Expr origin) const {
  Tile tile = *this;
  tile.dimensions.push_back({role, stride, origin});
  return tile;
}

Tile Tile::advanced(const Expr &elements) const {
  Tile tile = *this;
  tile.offset = offset + elements;
  return tile;
}

Tile Tile::every(Role role, const Expr &first, int64_t step) const {
  Tile tile = *this;
  for (Dimension &its : tile.dimensions) {
    if (its.role != role)
      continue;
    tile.offset = offset + (first - its.origin) * its.stride;
    its = {role, its.stride * step, 0};
  }
  return tile;
}

Tile Tile::choose(Emitter &b, const Expr &condition, const Tile &first,
                  const Tile &second) {
  auto either = [&](const Expr &x, const Expr &y) {
    return x.getConstant() && x.getConstant() == y.getConstant()
               ? x
               : select(condition, x, y);
  };
  Tile tile(b.createOrFold<arith::SelectOp>(b.value(condition), first.buffer,
                                            second.buffer),
            either(first.offset, second.offset));
  for (auto [x, y] : llvm::zip_equal(first.dimensions, second.dimensions))
    tile.dimensions.push_back(
        {x.role, either(x.stride, y.stride), either(x.origin, y.origin)});
  return tile;
}

bool Tile::has(Role role) const {
  return llvm::any_of(dimensions, [&](auto &its) { return its.role == role; });
}

Type Tile::getElementType() const { return getElementTypeOrSelf(buffer); }

Value Tile::view(Emitter &b, ArrayRef<Strip> strips) const {
  Expr start = offset;
  SmallVector<OpFoldResult> sizes, strides;
  for (const Strip &strip : strips) {
    for (const Dimension &dimension : dimensions) {
      if (dimension.role != strip.getRole())
        continue;
      start = start + (strip.begin - dimension.origin) * dimension.stride;
      sizes.push_back(b.fold(strip.count));
      strides.push_back(b.fold(dimension.stride));
    }
  }
  return memref::ReinterpretCastOp::create(b, buffer, b.fold(start), sizes,
                                           strides);
}

Expr Tile::load(Emitter &b) const {
  return b(memref::LoadOp::create(b, buffer, b.value(offset)));
}

void Tile::store(Emitter &b, const Expr &value) const {
  Value element = b.value(value, getElementType());
  memref::StoreOp::create(b, element, buffer, b.value(offset));
}

} // namespace attn
