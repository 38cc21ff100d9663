#include "Graph/Builder.h"

using namespace mlir;

namespace attn::graph {

namespace {

/// The labels of a tensor, and the axes that an op works along.
struct LabelledAxes {
  std::string labels;
  SmallVector<int64_t> axes;
};

} // namespace

static FailureOr<LabelledAxes> findAxes(Location loc, StringRef pattern,
                                        Value tensor, StringRef names,
                                        bool justOne = false) {
  FailureOr<Labels> labels = Labels::of(loc, pattern, tensor);
  if (failed(labels) || (justOne && failed(labels->findAxis(loc, names))))
    return failure();
  FailureOr<SmallVector<int64_t>> axes = labels->findAxes(loc, names);
  if (failed(axes))
    return failure();
  return LabelledAxes{labels->getLetters().str(), *axes};
}

static bool buildIfGiven(Region &region, const IndexDomain &domain,
                         const std::optional<Formula> &value,
                         Type wanted = {}) {
  return !value || succeeded(buildExpression(region, domain, *value, wanted));
}

NamedSizes labelSizes(StringRef labels, ArrayRef<SizeExpr> shape) {
  NamedSizes sizes;
  for (auto [label, size] : llvm::zip(labels, shape))
    sizes.emplace(std::string{label}, size);
  return sizes;
}

Type GraphBuilder::getProvisionalType() {
  return builder.getType<TensorType>(builder.getF32Type(), Shape());
}

DictionaryAttr GraphBuilder::getSizesAttr(const NamedSizes &sizes) {
  NamedAttrList attributes;
  for (const auto &[name, size] : sizes)
    attributes.append(name, builder.getAttr<SizeAttr>(size));
  return builder.getDictionaryAttr(attributes);
}

GraphBuilder::Result GraphBuilder::finish(TensorOp op, bool hasValidRegions) {
  FailureOr<SmallVector<Type>> types;
  if (hasValidRegions)
    types = op.inferTypes();
  if (failed(types)) {
    op->erase();
    return failure();
  }
  for (auto [result, type] : llvm::zip_equal(op->getResults(), *types))
    result.setType(type);
  return op->getResult(0);
}

GraphBuilder::Result GraphBuilder::einsum(StringRef pattern, ValueRange inputs,
                                          const NamedSizes &sizes) {
  FailureOr<IndexSpace> space =
      IndexSpace::resolve(loc, pattern, inputs, sizes, /*broadcast=*/true);
  if (failed(space))
    return failure();
  return finish(create<EinsumOp>(inputs, space->str(), getSizesAttr(sizes)));
}

GraphBuilder::Result GraphBuilder::rearrange(StringRef pattern, Value input,
                                             const NamedSizes &sizes) {
  if (!pattern.contains("->"))
    return emitError(loc) << "the pattern of a rearrange needs a '->'";
  FailureOr<IndexSpace> space =
      IndexSpace::resolve(loc, pattern, input, sizes, /*broadcast=*/false);
  if (failed(space))
    return failure();
  return finish(create<RearrangeOp>(input, space->str(), getSizesAttr(sizes)));
}

GraphBuilder::Result GraphBuilder::map(StringRef pattern, const Formula &body,
                                       const NamedSizes &sizes, Type wanted) {
  FailureOr<IndexDomain> domain = IndexDomain::infer(loc, pattern, body, sizes);
  Type type = failed(domain)
                  ? Type()
                  : getTensorType(loc, builder.getF32Type(), domain->shape);
  if (!type)
    return failure();
  auto op = MapOp::create(builder, loc, type, domain->labels.getLetters());
  return finish(op, buildIfGiven(op.getBody(), *domain, body, wanted));
}

GraphBuilder::Result GraphBuilder::map(ArrayRef<SizeExpr> shape,
                                       const Formula &body) {
  StringRef labels = getDefaultLabels(shape.size());
  return map(labels, body, labelSizes(labels, shape));
}

GraphBuilder::Result GraphBuilder::mask(StringRef pattern, Value input,
                                        const Formula &predicate,
                                        const std::optional<Formula> &fill) {
  FailureOr<IndexDomain> domain = IndexDomain::of(loc, pattern, input);
  if (failed(domain))
    return failure();
  auto op = create<MaskOp>(input, domain->labels.getLetters());
  return finish(op, buildIfGiven(op.getPredicate(), *domain, predicate) &&
                        buildIfGiven(op.getFill(), *domain, fill,
                                     typeOf(input).getComputeType()));
}

GraphBuilder::Result GraphBuilder::dropout(StringRef pattern, Value input,
                                           const Formula &rate,
                                           const Formula &seed,
                                           StringRef shared,
                                           std::optional<int64_t> stream) {
  FailureOr<LabelledAxes> found = findAxes(loc, pattern, input, shared);
  if (failed(found))
    return failure();
  auto op = create<DropoutOp>(input, found->labels, found->axes,
                              stream ? builder.getI64IntegerAttr(*stream)
                                     : IntegerAttr());
  return finish(op, buildIfGiven(op.getRate(), IndexDomain(), rate,
                                 builder.getF32Type()) &&
                        buildIfGiven(op.getSeed(), IndexDomain(), seed,
                                     builder.getI64Type()));
}

GraphBuilder::Result
GraphBuilder::update(StringRef pattern, const Formula &target, Value source,
                     const std::optional<Formula> &predicate) {
  if (!target.getTensor())
    return emitError(target.getLocOr(loc)) << "expected a tensor to update";
  FailureOr<IndexDomain> domain = IndexDomain::of(loc, pattern, source);
  if (failed(domain))
    return failure();
  auto position = domain->getSubscripts(target.getLocOr(loc), target);
  if (failed(position))
    return failure();
  auto op =
      create<UpdateOp>(target.getTensor(), source, domain->labels.getLetters());
  return finish(
      op, succeeded(buildSubscripts(op.getPosition(), *domain, *position)) &&
              buildIfGiven(op.getPredicate(), *domain, predicate));
}

GraphBuilder::Result GraphBuilder::scatter(StringRef pattern, Value source,
                                           Shape shape,
                                           ArrayRef<Formula> position) {
  if (position.size() != shape.size())
    return emitError(loc) << spellShape(shape) << " does not take "
                          << countOf(position.size(), "subscript",
                                     "subscripts");
  FailureOr<IndexDomain> domain = IndexDomain::of(loc, pattern, source);
  Type type = failed(domain)
                  ? Type()
                  : getTensorType(loc, builder.getF32Type(), std::move(shape));
  if (!type)
    return failure();
  auto op = ScatterOp::create(builder, loc, type, source,
                              domain->labels.getLetters());
  return finish(
      op, succeeded(buildSubscripts(op.getPosition(), *domain, position)));
}

GraphBuilder::Result GraphBuilder::stopGradient(Value input) {
  return finish(create<StopGradientOp>(input));
}

GraphBuilder::Results GraphBuilder::softmax(ArrayRef<SoftmaxInput> scores,
                                            unsigned statistics) {
  SmallVector<Value> inputs;
  SmallVector<Attribute> labels, axes;
  for (const auto &[pattern, tensor, over] : scores) {
    FailureOr<LabelledAxes> found = findAxes(loc, pattern, tensor, over);
    if (failed(found))
      return failure();
    inputs.push_back(tensor);
    labels.push_back(builder.getStringAttr(found->labels));
    axes.push_back(builder.getDenseI64ArrayAttr(found->axes));
  }
  SmallVector<Type> types(inputs.size() + statistics, getProvisionalType());
  auto op = SoftmaxOp::create(builder, loc, types, inputs,
                              builder.getArrayAttr(labels),
                              builder.getArrayAttr(axes));
  if (failed(finish(op)))
    return failure();
  return op.getResults();
}

GraphBuilder::Result GraphBuilder::reduce(Reduction kind, StringRef pattern,
                                          Value input, StringRef over) {
  FailureOr<LabelledAxes> found = findAxes(loc, pattern, input, over);
  if (failed(found))
    return failure();
  return finish(create<ReduceOp>(kind, input, found->labels, found->axes));
}

GraphBuilder::Result GraphBuilder::scan(Reduction kind, StringRef pattern,
                                        Value input, StringRef over,
                                        bool reverse, bool exclusive,
                                        Value segments) {
  auto found = findAxes(loc, pattern, input, over, /*justOne=*/true);
  if (failed(found))
    return failure();
  return finish(create<ScanOp>(kind, input, found->labels, found->axes[0],
                               reverse, exclusive, segments));
}

GraphBuilder::Result GraphBuilder::slice(StringRef pattern, Value input,
                                         StringRef along, const SizeExpr &start,
                                         const std::optional<SizeExpr> &stop) {
  auto found = findAxes(loc, pattern, input, along, /*justOne=*/true);
  if (failed(found))
    return failure();
  return finish(create<SliceOp>(input, found->labels, found->axes[0], start,
                                stop.value_or(shapeOf(input)[found->axes[0]])));
}

/// `number` in `type` if it fits, or else in a type that the verifier refuses.
static TypedAttr getFillAttr(Formula::Number number, Type type) {
  Builder builder(type.getContext());
  auto value =
      std::visit([](auto x) { return static_cast<double>(x); }, number);
  if (type.isF32() || std::holds_alternative<double>(number))
    return builder.getF64FloatAttr(value);
  if (type.isInteger(1) && (value == 0 || value == 1))
    return builder.getBoolAttr(value == 1);
  const auto *integer = std::get_if<int64_t>(&number);
  return builder.getI64IntegerAttr(integer ? *integer : value == 1);
}

GraphBuilder::Result GraphBuilder::pad(StringRef pattern, Value input,
                                       StringRef along, const SizeExpr &before,
                                       const SizeExpr &after,
                                       std::optional<Formula::Number> fill) {
  auto found = findAxes(loc, pattern, input, along, /*justOne=*/true);
  if (failed(found))
    return failure();
  TypedAttr fillAttr =
      fill ? getFillAttr(*fill, typeOf(input).getComputeType()) : TypedAttr();
  return finish(create<PadOp>(input, found->labels, found->axes[0], before,
                              after, fillAttr));
}

GraphBuilder::Result GraphBuilder::concat(StringRef pattern, ValueRange inputs,
                                          StringRef along) {
  if (inputs.empty())
    return emitError(loc) << "a concat needs an operand";
  auto found = findAxes(loc, pattern, inputs[0], along, /*justOne=*/true);
  if (failed(found))
    return failure();
  return finish(create<ConcatOp>(inputs, found->labels, found->axes[0]));
}

GraphBuilder::Results GraphBuilder::call(const Callee &callee,
                                         ValueRange inputs) {
  FailureOr<CallBinding> binding = CallBinding::bind(loc, callee, inputs);
  if (failed(binding))
    return failure();
  return CallOp::create(builder, loc, binding->resultTypes,
                        callee.name.getValue(), inputs)
      .getResults();
}

} // namespace attn::graph
