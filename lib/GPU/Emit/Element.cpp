#include "GPU/Emit/Element.h"

using namespace mlir;

namespace attn::gpu {

Value allocateTile(Emitter &b, RegistersAttr layout, Type element) {
  return b.stack(layout.getTileType(element));
}

void fillTile(Emitter &b, Value tile, const Expr &value) {
  linalg::FillOp::create(b, b.value(value, getElementTypeOrSelf(tile)), tile);
}

Type getStagedType(Value value) {
  return value.getType().isIndex() ? IntegerType::get(value.getContext(), 64)
                                   : value.getType();
}

TileElement::TileElement(const Thread &outer, const Domain &domain,
                         const StagedTiles &staged)
    : Thread(&outer), domain(domain), staged(staged), generic(b) {
  for (int dimension : {0, 1})
    enter(dimension);
  // A staged axis saves a division.
  for (auto [value, tile] : staged)
    if (isa<BlockArgument>(value))
      supply(value);
}

void TileElement::enter(int dimension) {
  const TileAxis &tileAxis = domain.tileAxes[dimension];
  const AxisGroup *group = tileAxis.group;
  auto getPosition = [&](bool ofRun) {
    Type i32 = b.getI32Type();
    bool isWide = group && group->size.getType() != i32;
    Expr position = b(simt::PositionOp::create(
        b, i32, b.value(isWide ? 0 : tileAxis.begin, i32), dimension, ofRun));
    return isWide ? tileAxis.begin + b.toIndex(position) : position;
  };
  Expr position = positions[dimension] = getPosition(/*ofRun=*/false);
  inside[dimension] = true;
  if (!group)
    return;
  int64_t run = dimension == 1 ? domain.layout.getRun() : 1;
  // Clamping saves guards, but would break up runs.
  if (run == 1 && !tileAxis.isWhole) {
    inside[dimension] = bindClamped(*group, position);
    return;
  }
  if (run > 1 && !group->axes.empty() && body.endsWithRun(group->axes, run)) {
    Expr first = getPosition(/*ofRun=*/true);
    bind(*group, first);
    Value last = group->axes.back();
    assume(last, b.indexCast(group->split(first).back() + (position - first),
                             last.getType()));
    position = first;
  } else {
    bind(*group, position);
  }
  if (tileAxis.isWhole)
    return;
  inside[dimension] = position < group->size;
  limits.push_back({body.of(group->axes), inside[dimension]});
  actOnlyIf(inside[dimension]);
}

void TileElement::supply(Value value) {
  if (Value tile = staged.lookup(value))
    assume(value, b.indexCast(read(tile), value.getType()));
}

bool TileElement::isInRuns(const Access &access) const {
  const TileAxis &columns = domain.tileAxes[1];
  int64_t run = domain.layout.getRun();
  if (run == 1 || !columns.group ||
      !body.isRun(access, columns.group->axes, run))
    return false;
  if (columns.isWhole || body.endsWithRun(columns.group->axes, run))
    return true;
  // The rest of a chunk can be read. Only sweeps are sure to write whole rows.
  return run * access.memref.getType().getElementTypeBitWidth() <= 128 &&
         (!access.stored ||
          (!access.adds && isa<kernel::SweepOp>(body.getKernel())));
}

bool TileElement::isInRows(const Access &access) const {
  const AxisGroup *columns = domain.tileAxes[1].group;
  // A clamped position does not move on.
  return columns && domain.layout.getRun() > 1 &&
         body.isDense(access, columns->axes) &&
         (!access.stored || body.isRun(access, columns->axes, chunk));
}

Expr TileElement::read(Value tile) {
  inputs.push_back(tile);
  return generic.read(getElementTypeOrSelf(tile));
}

void TileElement::write(Value tile, const Expr &value) {
  update(tile, [&](const Expr &) { return value; });
}

void TileElement::update(Value tile, function_ref<Expr(Expr)> change) {
  outputs.push_back(tile);
  generic.update(getElementTypeOrSelf(tile), change);
}

AffineMap TileElement::getMap(Value tile) const {
  simt::Offset shape = domain.layout.getShape();
  SmallVector<AffineExpr> indices;
  for (auto [loop, size] :
       llvm::enumerate(cast<MemRefType>(tile.getType()).getShape())) {
    AffineExpr index = b.getAffineDimExpr(loop);
    // Between the two lies one column for each of the threads in a row.
    indices.push_back(size == shape[loop] ? index
                      : size == 1
                          ? b.getAffineConstantExpr(0)
                          : index.floorDiv(domain.layout.getRun()) % size);
  }
  return AffineMap::get(2, 0, indices, b.getContext());
}

void TileElement::forEach(const Thread &outer, const Domain &domain,
                          const StagedTiles &staged,
                          function_ref<void(TileElement &)> body) {
  Emitter &b = outer.b;
  TileElement element(outer, domain, staged);
  body(element);

  // Linalg reads its loops from the operands, so one must have the layout.
  auto hasLayout = [&](Value tile) {
    return simt::getLayout<RegistersAttr>(tile) == domain.layout;
  };
  if (llvm::none_of(element.inputs, hasLayout) &&
      llvm::none_of(element.outputs, hasLayout))
    element.read(allocateTile(b, domain.layout, b.getI8Type()));
  SmallVector<AffineMap> maps;
  for (Value tile : llvm::concat<Value>(element.inputs, element.outputs))
    maps.push_back(element.getMap(tile));
  element.generic.finish(element.inputs, element.outputs, maps);
  if (domain.isRolled)
    element.generic.op->setAttr(simt::rolledName, b.getUnitAttr());
}

} // namespace attn::gpu
