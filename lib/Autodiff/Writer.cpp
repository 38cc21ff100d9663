#include "Autodiff/Writer.h"

#include "Graph/Limits.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace attn::graph;

namespace attn::autodiff {

//===----------------------------------------------------------------------===//
// OpAxes
//===----------------------------------------------------------------------===//

OpAxes OpAxes::of(Value tensor) {
  Shape shape = shapeOf(tensor);
  Operation *op = tensor.getDefiningOp();
  if (auto softmax = dyn_cast_if_present<SoftmaxOp>(op)) {
    if (!softmax.isWeights(tensor))
      return of(softmax.getResult(0)).without(softmax.getAxes(0));
    unsigned number = cast<OpResult>(tensor).getResultNumber();
    return {softmax.getLabels(number).str(), shape};
  }
  if (op && !isa<ReduceOp, UpdateOp, ScatterOp>(op))
    if (auto labels = op->getAttrOfType<StringAttr>("labels"))
      return {labels.str(), shape};
  // An axis that merges labels goes by the first of them.
  if (auto space = op ? getIndexSpace(op) : std::nullopt;
      space &&
      llvm::none_of(space->result, [](auto &x) { return x.empty(); })) {
    std::string labels;
    for (const IndexSpace::Axis &axis : space->result)
      labels += space->labels[axis.front()].name;
    return {labels, shape};
  }
  return {getDefaultLabels(shape.size()).str(), shape};
}

std::string OpAxes::spell(ArrayRef<int64_t> axes) const {
  std::string letters;
  for (int64_t axis : axes)
    letters += labels[axis];
  return letters;
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

OpWriter::OpWriter(GraphOp graph, StringRef prefix)
    : analysis(graph), builder(&graph.getBlock().back()), loc(graph.getLoc()),
      prefix(prefix) {}

OpWriter &OpWriter::name(Value origin, StringRef suffix, StringRef before) {
  loc = withNames(origin.getLoc(),
                  {(before + nameOf(origin).substr(1) + suffix).str()});
  return *this;
}

Value OpWriter::take(GraphBuilder::Result result, StringRef hint) {
  Operation *op = orRefuse(result).getDefiningOp();
  if (!hint.empty())
    op->setDiscardableAttr(hint, builder.getUnitAttr());
  analysis.add(op);
  return *result;
}

Formula OpWriter::checked(const Formula &formula) const {
  // Shared parts are written out, which can make far more than the original.
  if (formula.hasMoreTermsThan(maxExpressionSize)) {
    emitError(loc) << "the derivative of this expression is past the limit of "
                   << maxExpressionSize << " terms; split it into several ops";
    throw Refusal();
  }
  return formula;
}

Value OpWriter::map(const OpAxes &domain, const Formula &body, StringRef hint) {
  return take(ops().map(domain.labels, checked(body),
                        labelSizes(domain.labels, domain.shape)),
              hint);
}

Value OpWriter::map(const OpAxes &domain, const Formula &body) {
  Value read = body.getTensor();
  if (read && shapeOf(read) == ArrayRef(domain.shape) &&
      body.isSameAs(at(read)))
    return read;
  return map(domain, body, "");
}

Value OpWriter::store(const OpAxes &domain, const Formula &body) {
  return map(domain, body, storedHint);
}

Value OpWriter::mask(const OpAxes &domain, Value input,
                     const Formula &predicate) {
  return take(ops().mask(domain.labels, input, checked(predicate)));
}

Value OpWriter::sum(const OpAxes &domain, Value input, ArrayRef<int64_t> axes) {
  if (axes.empty())
    return input;
  assert(llvm::is_sorted(axes) && "the axes of a sum are in increasing order");
  // A sweep sums a matrix along one of its sides, so the rest comes after.
  SmallVector<int64_t> first = analysis.findColumns(input, axes), rest;
  if (first.empty())
    first.assign(axes);
  for (int64_t axis : axes)
    if (!llvm::is_contained(first, axis))
      rest.push_back(axis - (llvm::lower_bound(first, axis) - first.begin()));
  Value partial = take(
      ops().reduce(Reduction::Sum, domain.labels, input, domain.spell(first)));
  return sum(domain.without(first), partial, rest);
}

Value OpWriter::einsum(const IndexSpace &space, ValueRange operands,
                       bool isVirtual) {
  bool sums = llvm::any_of(space.getSummedLabels(), [&](unsigned label) {
    return StringRef(space.str()).contains(space.labels[label].name);
  });
  StringRef hint = isVirtual ? virtualHint : storedHint;
  return take(ops().einsum(space.str(), operands, space.getNeededSizes()),
              sums && operands.size() == 2 ? hint : "");
}

Value OpWriter::rearrange(const IndexSpace &space, Value input) {
  return take(ops().rearrange(space.str(), input, space.getNeededSizes()));
}

Value OpWriter::scatter(const OpAxes &domain, Value source,
                        ArrayRef<SizeExpr> shape, ArrayRef<Formula> position) {
  for (const Formula &subscript : position)
    checked(subscript);
  return take(ops().scatter(domain.labels, source, shape, position));
}

Value OpWriter::runningSum(ScanOp like, Value input, bool reverse,
                           Value segments, bool exclusive) {
  StringRef labels = like.getLabels();
  return take(ops().scan(Reduction::Sum, labels, input,
                         labels.substr(like.getAxis(), 1), reverse, exclusive,
                         segments));
}

Value OpWriter::slice(const OpAxes &domain, Value input, int64_t axis,
                      const SizeExpr &start, const SizeExpr &length) {
  return take(ops().slice(domain.labels, input, domain.spell(axis), start,
                          start + length));
}

Value OpWriter::pad(const OpAxes &domain, Value input, int64_t axis,
                    const SizeExpr &before, const SizeExpr &after,
                    bool excludes) {
  std::optional<Formula::Number> fill;
  if (!excludes)
    fill = 0.0;
  return take(
      ops().pad(domain.labels, input, domain.spell(axis), before, after, fill));
}

Value OpWriter::update(UpdateOp like, Value target, Value source) {
  // An update of an input would round to its type, and might run in place.
  if (!target.getDefiningOp())
    target = map(OpAxes::of(target), at(target), "");
  return repeat(like, {target, source});
}

Value OpWriter::repeat(Operation *op, ValueRange operands) {
  Operation *copy = builder.clone(*op);
  copy->setOperands(0, operands.size(), operands);
  copy->setLoc(loc);
  FailureOr<SmallVector<Type>> types = cast<TensorOp>(copy).inferTypes();
  if (failed(types))
    throw Refusal();
  copy->getResult(0).setType(types->front());
  return take(copy->getResult(0));
}

Operation *OpWriter::clone(Operation &op, IRMapping &mapping) {
  Operation *copy = builder.clone(op, mapping);
  copy->setLoc(loc);
  analysis.add(copy);
  return copy;
}

//===----------------------------------------------------------------------===//
// Exclusion
//===----------------------------------------------------------------------===//

bool OpWriter::isMatrix(Value tensor) const {
  return analysis.isTiled(tensor) ||
         (analysis.isMatrix(tensor) && analysis.isQuadratic(tensor));
}

Value OpWriter::restrictTo(Value tensor, Value derivative) {
  if (!mayBeAbsent(tensor))
    return derivative;
  return mask(OpAxes::of(tensor), derivative, call("present", at(tensor)));
}

Formula OpWriter::orZero(const Formula &read) const {
  return analysis.mayBeExcluded(read.getTensor())
             ? where(call("present", read), read)
             : read;
}

} // namespace attn::autodiff
