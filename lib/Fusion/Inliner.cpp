#include "Fusion/Inliner.h"

#include "Codegen/Softmax.h"
#include "Fusion/ExpressionInliner.h"
#include "Fusion/Fuser.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace attn::graph;

namespace attn::fusion {

Inliner::Key Inliner::getKey(Value tensor, ArrayRef<Index> indices) const {
  Key key{tensor.getAsOpaquePointer(), inBody ? this : nullptr};
  for (const Index &index : indices) {
    for (const Index::Digit &digit : index.digits)
      key.push_back(digit.value.getAsOpaquePointer());
    key.push_back(index.valid.is(true)
                      ? nullptr
                      : index.valid.getValue().getAsOpaquePointer());
  }
  return key;
}

void Inliner::define(Value tensor, ArrayRef<Index> indices, Element element) {
  kernel.noteFused(tensor);
  known[getKey(tensor, indices)] = std::move(element);
}

Element Inliner::getElement(Value tensor, ArrayRef<Index> indices) {
  llvm::SaveAndRestore leave(inBody, false);
  return lookUp(tensor, indices);
}

Element Inliner::getInBody(Value tensor, ArrayRef<Index> indices,
                           Value alsoVirtual) {
  llvm::SaveAndRestore enter(inBody, true);
  llvm::SaveAndRestore also(extraVirtual, alsoVirtual);
  return lookUp(tensor, indices);
}

Element Inliner::lookUp(Value tensor, ArrayRef<Index> indices) {
  Key key = getKey(tensor, indices);
  if (auto found = known.find(key); found != known.end())
    return found->second;
  Fuser::Step step(fuser, tensor);
  if (!step)
    return {b.constant(0, typeOf(tensor).getComputeType())};

  Element element;
  Operation *op = tensor.getDefiningOp();
  if (std::optional<Contraction> contraction = Contraction::of(tensor))
    element = contract(*contraction, indices);
  else if (!op || isa<ScanOp, UpdateOp>(op) ||
           fuser.analysis.isWorthStoring(tensor))
    element = {kernel.load(fuser.getStored(tensor), indices)};
  else
    element = compute(cast<OpResult>(tensor), indices);
  return known[key] = element;
}

Element Inliner::compute(OpResult tensor, ArrayRef<Index> indices) {
  kernel.noteFused(tensor);
  Element element =
      llvm::TypeSwitch<Operation *, Element>(tensor.getOwner())
          .Case([&](MapOp op) {
            return ExpressionInliner(*this, op.getBody(), tensor, indices)
                .run();
          })
          .Case([&](EinsumOp op) { return multiply(op, indices); })
          .Case([&](RearrangeOp op) {
            return lookUp(op.getInput(), throughRearrange(op, indices));
          })
          .Case([&](MaskOp op) { return mask(op, indices); })
          .Case([&](SoftmaxOp) { return softmax(tensor, indices); })
          .Case([&](SliceOp op) {
            return readShifted(op.getInput(), indices, op.getAxis(),
                               op.getStart(), true);
          })
          .Case([&](PadOp op) { return pad(op, indices); })
          .Case([&](ConcatOp op) { return concat(op, indices); })
          .Case([&](DropoutOp op) {
            Element x = lookUp(op.getInput(), indices);
            x.value = convert(b, x.value, b.getF32Type()) *
                      dropoutFactor(op, indices);
            return x;
          })
          .DefaultUnreachable("calls are inlined before fusion");
  element.value = convert(b, element.value, typeOf(tensor).getComputeType());
  return element;
}

//===----------------------------------------------------------------------===//
// Pointwise ops
//===----------------------------------------------------------------------===//

Element Inliner::multiply(EinsumOp op, ArrayRef<Index> indices) {
  IndexSpace space = op.getIndexSpace();
  Indices labels;
  kernel.assignLabels(space, space.result, indices, labels);
  Element product{b.constant(1, b.getF32Type())};
  for (auto [operand, axes] : llvm::zip(op.getInputs(), space.operands)) {
    Element factor = lookUp(operand, KernelBuilder::select(axes, labels));
    product.value = product.value * convert(b, factor.value, b.getF32Type());
    product.absorb(factor);
  }
  return product;
}

Indices Inliner::throughRearrange(RearrangeOp op, ArrayRef<Index> indices) {
  IndexSpace space = op.getIndexSpace();
  Indices labels;
  kernel.assignLabels(space, space.result, indices, labels);
  return KernelBuilder::select(space.operands.front(), labels);
}

Element Inliner::mask(MaskOp op, ArrayRef<Index> indices) {
  auto evaluate = [&](Region &region) {
    return ExpressionInliner(*this, region, op, indices).run();
  };
  Element predicate = evaluate(op.getPredicate());
  Element x = lookUp(op.getInput(), indices);
  if (op.excludes()) {
    // A predicate cannot excuse its own fault.
    Expr faulty = false;
    for (const Fault &fault : predicate.faults)
      faulty = faulty | fault.condition;
    x.live = x.live & (predicate.value | kernel.onlyInChecks(faulty));
  } else {
    Element fill = evaluate(op.getFill());
    for (Element *arm : {&x, &fill})
      arm->value = convert(b, arm->value, typeOf(op).getComputeType());
    x = select(predicate.value, x, fill);
  }
  x.absorb(predicate);
  return x;
}

Element Inliner::readShifted(Value tensor, ArrayRef<Index> indices,
                             uint64_t axis, const Size &shift,
                             const Expr &valid) {
  Indices shifted(indices);
  const Size &extent = shapeOf(tensor)[axis];
  shifted[axis] =
      kernel.makeIndex(kernel.flatten(indices[axis]) + kernel.getSize(shift),
                       extent, indices[axis].valid & valid);
  return lookUp(tensor, shifted);
}

Element Inliner::pad(PadOp op, ArrayRef<Index> indices) {
  Expr position = kernel.flatten(indices[op.getAxis()]), inside = true;
  Size before = op.getBefore();
  if (before != 0)
    inside = position >= kernel.getSize(before);
  if (op.getAfter() != 0)
    inside = inside &
             (position <
              kernel.getSize(before + shapeOf(op.getInput())[op.getAxis()]));
  Element x =
      readShifted(op.getInput(), indices, op.getAxis(), 0 - before, inside);
  x.value = convert(b, x.value, typeOf(op).getComputeType());
  if (std::optional<TypedAttr> fill = op.getFill())
    return select(inside, x, {b.make<arith::ConstantOp>(*fill)});
  x.live = x.live & inside;
  return x;
}

Element Inliner::concat(ConcatOp op, ArrayRef<Index> indices) {
  Expr position = kernel.flatten(indices[op.getAxis()]), beforeEnd = true;
  Size start = shapeOf(op)[op.getAxis()];
  Element rest;
  for (size_t number = op.getInputs().size(); number-- > 0;) {
    Value input = op.getInputs()[number];
    start = start - shapeOf(input)[op.getAxis()];
    Expr fromStart = number == 0 ? true : position >= kernel.getSize(start);
    Element x = readShifted(input, indices, op.getAxis(), 0 - start,
                            fromStart & beforeEnd);
    x.value = convert(b, x.value, typeOf(op).getComputeType());
    rest = rest.value.isNull() ? x : select(beforeEnd, x, rest);
    beforeEnd = position < kernel.getSize(start);
  }
  return rest;
}

Expr Inliner::dropoutFactor(DropoutOp op, ArrayRef<Index> indices) {
  fuser.checkRate(op);
  Type i32 = b.getI32Type();
  auto word = [&](uint32_t bits) {
    return b.constant(static_cast<int32_t>(bits), i32);
  };
  auto shiftRight = [&](const Expr &x, int count) {
    return b.make<arith::ShRUIOp>(x.getValue(), b.value(count, x.getType()));
  };
  auto fold = [&](const Expr &x, int count) {
    return b.make<arith::XOrIOp>(x.getValue(), shiftRight(x, count).getValue());
  };
  auto mix = [&](const Expr &x) {
    return fold(fold(fold(x, 16) * word(0x21f0aaad), 15) * word(0x735a2d97),
                15);
  };
  auto low = [&](const Expr &x) {
    return b.make<arith::TruncIOp>(i32, x.getValue());
  };

  Expr seed = ExpressionInliner(*this, op.getSeed(), op, {}).run().value;
  Expr hash = mix(mix(low(seed)) + low(shiftRight(seed, 32)));
  for (auto [axis, index] : llvm::enumerate(indices))
    if (!llvm::is_contained(op.getSharedAxes(), static_cast<int64_t>(axis)))
      hash = mix(hash + (b.indexCast(kernel.flatten(index), i32) + 1) *
                            word(0x9e3779b9));
  Expr draw = convert(b, shiftRight(hash, 8), b.getF32Type()) * 0x1p-24;
  Expr rate = ExpressionInliner(*this, op.getRate(), op, {}).run().value;
  return attn::select(draw >= rate, 1.0 / (1.0 - rate), 0.0);
}

//===----------------------------------------------------------------------===//
// Contractions
//===----------------------------------------------------------------------===//

std::optional<Element> Inliner::produce(const Contraction &contraction,
                                        Indices labels) {
  const kernel::Axes &axes = kernel.axes;
  const IndexSpace &space = contraction.space;
  kernel::Axes::Set spans[2];
  for (unsigned side : {0, 1})
    spans[side] =
        kernel.axesOf(KernelBuilder::select(space.operands[side], labels));
  bool hasColumns[] = {(spans[0] & axes.of(Role::Column)) != 0,
                       (spans[1] & axes.of(Role::Column)) != 0};
  bool isAnchor = contraction.result == extraVirtual;
  if ((hasColumns[0] && hasColumns[1]) ||
      (!hasColumns[0] && !hasColumns[1] && !isAnchor))
    return std::nullopt;
  // One side alone makes no more elements than its operand has, so it is better
  // stored than repeated for axes that it lacks.
  if ((contraction.getOwnLabels(0).empty() ||
       contraction.getOwnLabels(1).empty()) &&
      ((axes.of(Role::Batch) | axes.of(Role::Row)) & ~(spans[0] | spans[1])))
    return std::nullopt;

  SmallVector<Value> depth;
  Size depthSize = 1;
  for (unsigned label : contraction.summed) {
    labels[label] = kernel.addAxes(
        Role::Depth,
        fuser.analysis.getFactors(space, contraction.operands, label),
        space.labels[label].name);
    depthSize = depthSize * space.labels[label].size;
    for (const Index::Digit &digit : labels[label].digits)
      depth.push_back(digit.value);
  }
  Element sides[2], product;
  for (unsigned side : {0, 1}) {
    sides[side] =
        getElement(contraction.operands[side],
                   KernelBuilder::select(space.operands[side], labels));
    sides[side].value = convert(b, sides[side].value, b.getF32Type());
    product.absorb(sides[side]);
  }
  if (axes.varies(product.live.getValue(), Role::Depth))
    return std::nullopt;

  Value row = sides[hasColumns[0]].value.getValue();
  Value column = sides[!hasColumns[0]].value.getValue();
  kernel.keepOutOfRows(column);
  kernel.noteFused(contraction.result);
  kernel.noteProducts(depthSize);
  producers.push_back(contraction.result);

  // An excluded operand leaves an empty sum, which is not itself excluded.
  Element result{attn::select(
      product.live, b(kernel::DotOp::create(b, row, column, depth)), 0.0)};
  result.absorb({{}, true, product.faults}, product.live);
  return result;
}

Element Inliner::contract(const Contraction &contraction,
                          ArrayRef<Index> indices) {
  Value tensor = contraction.result;
  const IndexSpace &space = contraction.space;
  Indices labels;
  kernel.assignLabels(space, space.result, indices, labels);
  if (inBody && (tensor == extraVirtual || fuser.mayProduce(tensor)))
    if (std::optional<Element> product = produce(contraction, labels))
      return *product;

  Expr stored = kernel.load(fuser.getStored(tensor), indices);
  const Weighting *partial = fuser.getPartialWeighting(tensor);
  if (!partial)
    return {stored};

  // One part of a joint softmax, still relative to its own largest score.
  for (unsigned label : contraction.summed)
    labels[label] = kernel.makeIndex(0, space.labels[label].size, true);
  SoftmaxOp op = partial->getSoftmax();
  unsigned input = partial->weights.getResultNumber();
  Indices kept = getKeptIndices(
      op, input,
      follow(*partial,
             KernelBuilder::select(space.operands[partial->operand], labels),
             /*wantsFactor=*/false)
          .indices);
  Normalizer all = normalize(op, kept);
  Expr ownMax = kernel.load(fuser.getStatistics(op, input).max, kept);
  return {stored *
          (softmaxWeight(b, ownMax, all.max) * inverseOfTotal(all.total))};
}

//===----------------------------------------------------------------------===//
// Softmax
//===----------------------------------------------------------------------===//

Indices getKeptIndices(SoftmaxOp op, unsigned input, ArrayRef<Index> indices) {
  Indices kept;
  for (auto [axis, index] : llvm::enumerate(indices))
    if (!llvm::is_contained(op.getAxes(input), static_cast<int64_t>(axis)))
      kept.push_back(index);
  return kept;
}

Expr inverseOfTotal(const Expr &total) {
  return attn::select(equal(total, 0.0), 0.0, 1.0 / total);
}

Expr logSumExp(Emitter &b, const Expr &max, const Expr &total) {
  return max + b.make<math::LogOp>(total.getValue());
}

Inliner::Normalizer Inliner::normalize(SoftmaxOp op, ArrayRef<Index> kept) {
  SmallVector<Normalizer> parts;
  for (auto [number, input] : llvm::enumerate(op.getInputs())) {
    if (op.getAxes(number).empty() && !fuser.mayBeFaulty(input)) {
      Element score = getElement(input, kept);
      Expr value = attn::select(
          score.live, convert(b, score.value, b.getF32Type()), -INFINITY);
      parts.push_back({value, softmaxWeight(b, value, value)});
    } else {
      Statistics stored = fuser.getStatistics(op, number);
      parts.push_back(
          {kernel.load(stored.max, kept), kernel.load(stored.total, kept)});
    }
  }
  if (parts.size() == 1)
    return parts.front();
  Normalizer all{parts.front().max, b.constant(0.0, b.getF32Type())};
  for (const Normalizer &part : llvm::drop_begin(parts))
    all.max = max(all.max, part.max);
  for (const Normalizer &part : parts)
    all.total = all.total + part.total * softmaxWeight(b, part.max, all.max);
  return all;
}

Element Inliner::softmax(OpResult result, ArrayRef<Index> indices) {
  auto op = cast<SoftmaxOp>(result.getOwner());
  if (result == op.getLogSumExp()) {
    Normalizer all = normalize(op, indices);
    return {logSumExp(b, all.max, all.total)};
  }
  unsigned input = result.getResultNumber();
  Normalizer all = normalize(op, getKeptIndices(op, input, indices));
  Element weight = lookUp(op.getInputs()[input], indices);
  Expr score = convert(b, weight.value, b.getF32Type());
  weight.live = weight.live & !equal(score, -INFINITY);
  // Computed again, the largest score may round to a little more than before.
  weight.value =
      softmaxWeight(b, attn::select(score > all.max, all.max, score), all.max) *
      inverseOfTotal(all.total);
  // The sweep that found the statistics has checked these scores.
  if (!op.getAxes(input).empty())
    weight.faults.clear();
  return weight;
}

WeightedPosition Inliner::follow(const Weighting &weighting, Indices indices,
                                 bool wantsFactor) {
  llvm::SaveAndRestore enter(inBody, true);
  Element factor;
  auto multiplyBy = [&](const Element &other) {
    factor.value =
        factor.value.isNull() ? other.value : factor.value * other.value;
    factor.absorb(other);
  };
  for (auto [step, op] : llvm::enumerate(weighting.path)) {
    if (wantsFactor)
      kernel.noteFused(op->getResult(0));
    if (auto rearrange = dyn_cast<RearrangeOp>(op)) {
      indices = throughRearrange(rearrange, indices);
    } else if (auto dropout = dyn_cast<DropoutOp>(op)) {
      if (wantsFactor)
        multiplyBy({dropoutFactor(dropout, indices)});
    } else {
      // The map is linear in the weights, so a weight of 1 gives the factor.
      Region &body = cast<MapOp>(op).getBody();
      Value source = step + 1 < weighting.path.size()
                         ? weighting.path[step + 1]->getResult(0)
                         : Value(weighting.weights);
      ExtractOp read =
          *llvm::find_if(body.getOps<ExtractOp>(),
                         [&](ExtractOp x) { return x.getTensor() == source; });
      if (wantsFactor)
        multiplyBy(ExpressionInliner(*this, body, op->getResult(0), indices)
                       .replacing(read, b.constant(1, b.getF32Type()))
                       .run());
      indices = llvm::map_to_vector<4>(read.getSubscripts(), [&](Value index) {
        return indices[cast<BlockArgument>(index).getArgNumber()];
      });
    }
  }
  return {indices, factor};
}

} // namespace attn::fusion
