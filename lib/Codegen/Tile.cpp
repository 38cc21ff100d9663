#include "Codegen/Tile.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace attn {

AxisGroup::AxisGroup(Emitter &b, const kernel::Axes &all, Role role,
                     ValueRange axes)
    : role(role), axes(axes) {
  for (Value axis : axes) {
    extents.push_back(b(all.getExtent(axis)));
    size = size * extents.back();
  }
}

void forEachPart(Emitter &b, const Span &span, const Expr &size,
                 function_ref<void(const Span &, Expr)> body) {
  bool dividesEvenly = span.count.getConstant() && size.getConstant() &&
                       (span.count % size).is(0);
  b.forRange(0, ceilDiv(span.count, size), 1, [&](Expr number) {
    Span part = span.part(number * size, size);
    body(dividesEvenly ? part.withCount(size) : part, number);
  });
}

void forEachRun(Emitter &b, const Span &span,
                function_ref<void(const Span &)> body) {
  const AxisGroup &group = *span.group;
  if (group.axes.size() <= 1 || !span.runStart.empty()) {
    body(span);
    return;
  }
  Expr end = span.end();
  Variable next(b, span.begin);
  b.whileLoop([&] { return next.get() < end; },
              [&] {
                Span run(group, next.get(), 0);
                run.runStart = group.split(run.begin);
                run.count = min(end - run.begin,
                                group.extents.back() - run.runStart.back());
                body(run);
                next.set(run.end());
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

bool Tile::has(Role role) const {
  return llvm::any_of(dimensions, [&](auto &its) { return its.role == role; });
}

Type Tile::getElementType() const { return getElementTypeOrSelf(buffer); }

static OpFoldResult foldResult(Emitter &b, const Expr &expr) {
  std::optional<int64_t> constant = expr.getConstant();
  return constant ? OpFoldResult(b.getIndexAttr(*constant)) : expr.getValue();
}

Value Tile::view(Emitter &b, ArrayRef<Span> spans) const {
  Expr start = offset;
  SmallVector<OpFoldResult> sizes, strides;
  for (const Span &span : spans) {
    for (const Dimension &dimension : dimensions) {
      if (dimension.role != span.getRole())
        continue;
      start = start + (span.begin - dimension.origin) * dimension.stride;
      sizes.push_back(foldResult(b, span.count));
      strides.push_back(foldResult(b, dimension.stride));
    }
  }
  return memref::ReinterpretCastOp::create(b, buffer, foldResult(b, start),
                                           sizes, strides);
}

Expr Tile::load(Emitter &b) const {
  return b(memref::LoadOp::create(b, buffer, b.value(offset)));
}

void Tile::store(Emitter &b, const Expr &value) const {
  Value element = b.value(value, getElementType());
  memref::StoreOp::create(b, element, buffer, b.value(offset));
}

} // namespace attn
