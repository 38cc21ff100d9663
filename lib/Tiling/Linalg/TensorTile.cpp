#include "Tiling/Linalg/TensorTile.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace attn::tiling {

/// Where the strip with the role of `strip` is among `strips`, or their count.
static unsigned findRole(ArrayRef<Strip> strips, const Strip &strip) {
  return std::ranges::find(strips, strip.getRole(), &Strip::getRole) -
         strips.begin();
}

static AffineMap getIndexingMap(Emitter &b, ArrayRef<Strip> loops,
                                const TensorTile &tile) {
  auto targets = llvm::map_to_vector(
      tile.strips, [&](const Strip &strip) { return findRole(loops, strip); });
  return AffineMap::getMultiDimMapWithTargets(loops.size(), targets,
                                              b.getContext());
}

TensorTile makeEmpty(Emitter &b, ArrayRef<Strip> strips, Type type) {
  auto sizes = llvm::map_to_vector(
      strips, [&](const Strip &strip) { return b.fold(strip.count); });
  return {tensor::EmptyOp::create(b, sizes, type),
          {strips.begin(), strips.end()}};
}

TensorTile makeFilled(Emitter &b, ArrayRef<Strip> strips, Type type,
                      double value) {
  TensorTile tile = makeEmpty(b, strips, type);
  return tile.with(linalg::FillOp::create(b, b.value(value, type), tile.tensor)
                       .getResult(0));
}

SmallVector<TensorTile, 3> mapTiles(Emitter &b, ArrayRef<TensorTile> inputs,
                                    ArrayRef<TensorTile> outputs,
                                    ElementFunction body) {
  auto loops = llvm::to_vector<3>(outputs.front().strips);
  SmallVector<utils::IteratorType> iterators(loops.size(),
                                             utils::IteratorType::parallel);
  for (const TensorTile &input : inputs)
    for (const Strip &strip : input.strips)
      if (findRole(loops, strip) == loops.size())
        loops.push_back(strip);
  iterators.resize(loops.size(), utils::IteratorType::reduction);

  SmallVector<Value> tensors;
  SmallVector<AffineMap> maps;
  for (const TensorTile &tile :
       llvm::concat<const TensorTile>(inputs, outputs)) {
    tensors.push_back(tile.tensor);
    maps.push_back(getIndexingMap(b, loops, tile));
  }
  ValueRange outs = ValueRange(tensors).drop_front(inputs.size());
  auto op = linalg::GenericOp::create(
      b, outs.getTypes(), ValueRange(tensors).take_front(inputs.size()), outs,
      maps, iterators, [](OpBuilder &, Location, ValueRange) {});

  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(op.getBody());
  auto elements = llvm::map_to_vector(op.getBody()->getArguments(),
                                      [&](Value x) { return b(x); });
  SmallVector<Value> yielded;
  SmallVector<TensorTile, 3> results;
  for (auto [element, output, result] :
       llvm::zip_equal(body(elements), outputs, op.getResults())) {
    yielded.push_back(b.value(element, getElementTypeOrSelf(result)));
    results.push_back(output.with(result));
  }
  linalg::YieldOp::create(b, yielded);
  return results;
}

TensorTile reduceTile(Emitter &b, const TensorTile &input,
                      const TensorTile &output, arith::AtomicRMWKind kind) {
  SmallVector<int64_t> dimensions;
  for (auto [dimension, strip] : llvm::enumerate(input.strips))
    if (findRole(output.strips, strip) == output.strips.size())
      dimensions.push_back(static_cast<int64_t>(dimension));
  auto combine = [&](OpBuilder &inner, Location loc, ValueRange pair) {
    linalg::YieldOp::create(
        inner, loc, arith::getReductionOp(kind, inner, loc, pair[1], pair[0]));
  };
  return output.with(linalg::ReduceOp::create(b, input.tensor, output.tensor,
                                              dimensions, combine)
                         .getResult(0));
}

TensorTile multiplyTiles(Emitter &b, const TensorTile &left,
                         const TensorTile &right, const TensorTile &sum) {
  SmallVector<Strip> loops{sum.strips[0], sum.strips[1], left.strips[1]};
  auto op = linalg::MatmulOp::create(b, ValueRange{left.tensor, right.tensor},
                                     sum.tensor);
  op.setIndexingMapsAttr(b.getAffineMapArrayAttr(
      {getIndexingMap(b, loops, left), getIndexingMap(b, loops, right),
       getIndexingMap(b, loops, sum)}));
  return sum.with(op.getResult(0));
}

/// Whether each strip of `tile` is one of `strips`.
static bool isWithin(const TensorTile &tile, ArrayRef<Strip> strips) {
  return llvm::all_of(tile.strips, [&](const Strip &strip) {
    return findRole(strips, strip) < strips.size();
  });
}

TensorTile evaluateTile(const Evaluator &outer, ArrayRef<Strip> strips,
                        const KnownTiles &known, Value value) {
  if (const auto *found = known.find(value); found != known.end())
    return found->second;
  Emitter &b = outer.b;
  SmallVector<Value> sources;
  outer.axes.walkBack(value, [&](Value part) {
    if (known.contains(part))
      sources.push_back(part);
    return !known.contains(part);
  });
  auto body = [&](ArrayRef<Expr> elements) -> SmallVector<Expr, 3> {
    Evaluator at(b, outer.axes, &outer);
    for (auto [loop, strip] : llvm::enumerate(strips))
      at.bind(*strip.group, strip.begin + b.make<linalg::IndexOp>(loop));
    for (auto [source, element] : llvm::zip(sources, elements))
      at.assume(source, element);
    return {at[value]};
  };
  auto inputs =
      llvm::map_to_vector<3>(sources, [&](Value x) { return known.lookup(x); });
  return mapTiles(b, inputs, makeEmpty(b, strips, value.getType()), body)
      .front();
}

/// Null unless each strip is one axis that subscripts `load` alone, in order.
static Value viewInPlace(Evaluator &at, ArrayRef<Strip> strips,
                         kernel::LoadOp load) {
  Emitter &b = at.b;
  SmallVector<OpFoldResult> offsets, sizes;
  SmallVector<int64_t> shape;
  for (Value index : load.getIndices()) {
    bool walks =
        !strips.empty() && strips.front().group->axes == ArrayRef(index);
    if (!walks && !at.axes.isUniform(index))
      return {};
    offsets.push_back(b.fold(walks ? strips.front().begin : at[index]));
    sizes.push_back(b.fold(walks ? strips.front().count : 1));
    if (walks)
      shape.push_back(strips.consume_front().count.getConstant().value_or(
          ShapedType::kDynamic));
  }
  // An empty view has no valid offset, and a dimension of one element could not
  // be told from those that are dropped.
  if (!strips.empty() ||
      llvm::any_of(shape, [](int64_t size) { return size == 0 || size == 1; }))
    return {};
  SmallVector<OpFoldResult> steps(sizes.size(), b.getIndexAttr(1));
  MemRefType type = memref::SubViewOp::inferRankReducedResultType(
      shape, cast<MemRefType>(load.getMemref().getType()), offsets, sizes,
      steps);
  Value view = memref::SubViewOp::create(b, type, load.getMemref(), offsets,
                                         sizes, steps);
  return bufferization::ToTensorOp::create(
      b, RankedTensorType::get(shape, type.getElementType()), view,
      /*restrict=*/true);
}

TensorTile stageOperand(const Evaluator &outer, ArrayRef<Strip> strips,
                        Value operand) {
  Evaluator at(outer.b, outer.axes, &outer);
  if (auto load = operand.getDefiningOp<kernel::LoadOp>();
      load && !load.getGuard())
    if (Value view = viewInPlace(at, strips, load))
      return {view, {strips.begin(), strips.end()}};
  return evaluateTile(outer, strips, {}, operand);
}

void forEachElement(const Evaluator &outer, ArrayRef<Strip> strips,
                    const KnownTiles &known,
                    function_ref<void(Evaluator &)> body) {
  Emitter &b = outer.b;
  auto counts = llvm::map_to_vector(strips, std::mem_fn(&Strip::count));
  b.forNest(counts, [&](ArrayRef<Expr> offsets) {
    Evaluator at(b, outer.axes, &outer);
    for (auto [strip, offset] : llvm::zip_equal(strips, offsets))
      at.bind(*strip.group, strip.begin + offset);
    for (const auto &[value, tile] : known) {
      if (!isWithin(tile, strips))
        continue;
      auto place = llvm::map_to_vector(tile.strips, [&](const Strip &strip) {
        return b.value(offsets[findRole(strips, strip)]);
      });
      at.assume(value, b.make<tensor::ExtractOp>(tile.tensor, place));
    }
    body(at);
  });
}

} // namespace attn::tiling
