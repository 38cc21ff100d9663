#include "Fusion/Inliner.h"

#include "Fusion/Fuser.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace attn::graph;

namespace attn::fusion {

Inliner::Key Inliner::getKey(Value tensor, ArrayRef<Index> indices) const {
  Key key{tensor.getAsOpaquePointer(), inBody ? this : nullptr};
  for (const Index &index : indices) {
    for (const Index::RadixDigit &digit : index.digits)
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
  assert(indices.size() == typeOf(tensor).getRank() &&
         "an element has an index for each axis");
  Key key = getKey(tensor, indices);
  if (auto found = known.find(key); found != known.end())
    return found->second;
  auto level = fuser.descend(tensor);
  if (fuser.hasFailed)
    return {b.constant(0, inCall(b, typeOf(tensor).getComputeType()))};

  Element element;
  Operation *op = tensor.getDefiningOp();
  const Analysis &analysis = fuser.analysis;
  bool isInMemory = fuser.plan.isInMemory(tensor);
  std::optional<Contraction> contraction = Contraction::of(tensor);
  if (isProbe && op && !analysis.mayBeExcluded(tensor) &&
      (analysis.isMatrix(tensor) || isa<SoftmaxOp>(op) ||
       (isInMemory && typeOf(tensor).getComputeType().isF32())))
    element = makeUnknown(tensor);
  else if (contraction)
    element = contract(*contraction, indices);
  else if (isInMemory && !(isProbe && analysis.mayBeExcluded(tensor)))
    element = load(tensor, indices);
  else
    element = compute(cast<OpResult>(tensor), indices);
  return known[key] = element;
}

Element Inliner::computeAnew(OpResult tensor, ArrayRef<Index> indices,
                             bool isInBody) {
  llvm::SaveAndRestore enter(inBody, isInBody);
  return compute(tensor, indices);
}

Element Inliner::compute(OpResult tensor, ArrayRef<Index> indices) {
  if (!isProbe)
    kernel.noteFused(tensor);
  Element element =
      llvm::TypeSwitch<Operation *, Element>(tensor.getOwner())
          .Case(
              [&](MapOp op) { return evaluate(op.getBody(), tensor, indices); })
          .Case([&](EinsumOp op) { return multiply(op, indices); })
          .Case([&](RearrangeOp op) {
            return lookUp(op.getInput(), throughRearrange(op, indices));
          })
          .Case(
              [&](StopGradientOp op) { return lookUp(op.getInput(), indices); })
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
            x.value = toReal(b, x.value) * dropoutFactor(op, indices);
            return x;
          })
          .DefaultUnreachable("calls are inlined before fusion");
  element.value =
      convert(b, element.value, inCall(b, typeOf(tensor).getComputeType()));
  return element;
}

Element Inliner::multiply(EinsumOp op, ArrayRef<Index> indices) {
  IndexSpace space = op.getIndexSpace();
  Indices labels = kernel.assignLabels(space, space.result, indices);
  Element product{b.constant(1, b.getRealType())};
  for (auto [operand, axes] : llvm::zip(op.getInputs(), space.operands)) {
    Element factor = lookUp(operand, KernelBuilder::select(axes, labels));
    product.value = product.value * toReal(b, factor.value);
    product.absorb(factor);
  }
  return product;
}

Indices Inliner::throughRearrange(RearrangeOp op, ArrayRef<Index> indices) {
  IndexSpace space = op.getIndexSpace();
  Indices labels = kernel.assignLabels(space, space.result, indices);
  return KernelBuilder::select(space.operands.front(), labels);
}

Element Inliner::mask(MaskOp op, ArrayRef<Index> indices) {
  Element predicate = evaluate(op.getPredicate(), op, indices);
  Element x = lookUp(op.getInput(), indices);
  if (op.excludes()) {
    Element kept{{}, predicate.value};
    kernel.keepWhereFaulty(kept, predicate);
    x.absorb(kept);
  } else {
    Element fill = evaluate(op.getFill(), op, indices);
    x = select(predicate.value, x, fill);
    kernel.keepWhereFaulty(x, predicate);
  }
  x.absorb(predicate);
  return x;
}

Element Inliner::readShifted(Value tensor, ArrayRef<Index> indices,
                             uint64_t axis, const SizeExpr &shift,
                             const Expr &valid) {
  Indices shifted(indices);
  const SizeExpr &extent = shapeOf(tensor)[axis];
  shifted[axis] =
      kernel.makeIndex(kernel.flatten(indices[axis]) + kernel.getSize(shift),
                       extent, indices[axis].valid & valid);
  return lookUp(tensor, shifted);
}

Element Inliner::pad(PadOp op, ArrayRef<Index> indices) {
  Expr position = kernel.flatten(indices[op.getAxis()]), inside = true;
  SizeExpr before = op.getBefore();
  if (before != 0)
    inside = position >= kernel.getSize(before);
  if (op.getAfter() != 0)
    inside = inside &
             (position <
              kernel.getSize(before + shapeOf(op.getInput())[op.getAxis()]));
  Element x =
      readShifted(op.getInput(), indices, op.getAxis(), 0 - before, inside);
  if (auto fill = dyn_cast_if_present<FloatAttr>(op.getFillAttr()))
    return select(inside, x,
                  {b.constant(fill.getValueAsDouble(), b.getRealType())});
  if (std::optional<TypedAttr> fill = op.getFill())
    return select(inside, x, {b.make<arith::ConstantOp>(*fill)});
  x.live = x.live & inside;
  return x;
}

Element Inliner::concat(ConcatOp op, ArrayRef<Index> indices) {
  Expr position = kernel.flatten(indices[op.getAxis()]), beforeEnd = true;
  SizeExpr start = shapeOf(op)[op.getAxis()];
  Element rest;
  for (size_t number = op.getInputs().size(); number-- > 0;) {
    Value input = op.getInputs()[number];
    start = start - shapeOf(input)[op.getAxis()];
    Expr fromStart = number == 0 ? true : position >= kernel.getSize(start);
    Element x = readShifted(input, indices, op.getAxis(), 0 - start,
                            fromStart & beforeEnd);
    rest = rest.value.isNull() ? x : select(beforeEnd, x, rest);
    beforeEnd = position < kernel.getSize(start);
  }
  return rest;
}

} // namespace attn::fusion
