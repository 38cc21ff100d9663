// The gradient of each op.

#include "Autodiff/Modes.h"
#include "Autodiff/Partials.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace attn::graph;

namespace attn::autodiff {
namespace {

/// A sum that is linear in some tensor x. Summed over any axes that the result
/// lacks, x times its gradient equals the result times its own. That is how
/// attention's δ = Σ P·dP is found as Σ O·dO, without a sweep.
struct Shortcut {
  Value result, gradient;
  /// Has the axes of x as its one operand.
  IndexSpace space;
};

/// What one reader adds to the gradient of a tensor.
struct Addend {
  Value value;
  /// Whether it is known to be excluded wherever the tensor is absent.
  bool isRestricted = false;
  /// Empty if there is none for some part of the term.
  SmallVector<Shortcut, 0> shortcuts = {};
};

class Reverse {
public:
  explicit Reverse(OpWriter &writer) : writer(writer) {}

  void findVarying(ArrayRef<Operation *> ops, ValueRange inputs);
  void add(Value tensor, Addend term) {
    assert(shapeOf(term.value) == shapeOf(tensor) &&
           "a gradient has the shape of its tensor");
    if (varies(tensor))
      terms[tensor].push_back(std::move(term));
  }
  void visit(Operation *op);
  /// The sum of all terms, once every reader has added its own.
  std::optional<Addend> getGradient(Value tensor);

private:
  bool varies(Value tensor) const { return varying.contains(tensor); }
  OpWriter &towards(Value tensor) { return writer.towards(tensor); }
  Addend addUp(Value tensor, ArrayRef<Addend> parts);
  Addend restrict(Value tensor, Addend gradient);
  Formula sumProducts(Value tensor, const Addend &gradient,
                      ArrayRef<int64_t> axes);

  void throughExpression(const OpAxes &domain, const Formula &expression,
                         const Addend &gradient, ValueRange linear = {});

  void pull(EinsumOp op, const Addend &gradient);
  void pull(RearrangeOp op, const Addend &dy);
  void pull(MapOp op, const Addend &dy);
  void pull(MaskOp op, const Addend &dy);
  void pull(DropoutOp op, const Addend &dy);
  void pull(UpdateOp op, const Addend &dy);
  void pull(ScatterOp op, const Addend &dy);
  void pull(ReduceOp op, const Addend &dy);
  void pull(ScanOp op, const Addend &dy);
  void pull(SliceOp op, const Addend &dy);
  void pull(PadOp op, const Addend &dy);
  void pull(ConcatOp op, const Addend &dy);
  void pull(SoftmaxOp op);

  OpWriter &writer;
  DenseSet<Value> varying;
  DenseMap<Value, SmallVector<Addend, 1>> terms;
};

} // namespace

//===----------------------------------------------------------------------===//
// Terms
//===----------------------------------------------------------------------===//

void Reverse::findVarying(ArrayRef<Operation *> ops, ValueRange inputs) {
  varying.insert_range(inputs);
  for (Operation *op : ops) {
    if (isa<StopGradientOp>(op) ||
        llvm::none_of(getReadTensors(op), [&](Value x) { return varies(x); }))
      continue;
    varying.insert_range(llvm::make_filter_range(op->getResults(), isFloat));
    if (auto softmax = dyn_cast<SoftmaxOp>(op))
      varying.erase(softmax.getMax());
  }
}

Addend Reverse::addUp(Value tensor, ArrayRef<Addend> parts) {
  // One expression for a tensor with many readers would pass the limit.
  constexpr size_t mostParts = 16;
  if (size_t half = parts.size() / 2; parts.size() > mostParts)
    return addUp(tensor, {addUp(tensor, parts.take_front(half)),
                          addUp(tensor, parts.drop_front(half))});

  const Analysis &analysis = writer.analysis;
  auto mayBeExcluded = [&](const Addend &part) {
    return analysis.mayBeExcluded(part.value);
  };
  bool excludes = llvm::all_of(parts, mayBeExcluded);
  // Products take their operands many times over, and best from memory.
  bool isStored = !excludes && tensor.getDefiningOp() &&
                  !writer.isMatrix(tensor) && !analysis.isQuadratic(tensor) &&
                  (parts.size() > 1 || analysis.isMatrix(parts[0].value));
  if (parts.size() == 1 && !isStored)
    return parts[0];

  Addend all{
      {}, excludes && llvm::all_of(parts, std::mem_fn(&Addend::isRestricted))};
  Formula sum = 0, present = call("present", at(parts[0].value));
  for (const Addend &part : parts) {
    sum = sum + writer.orZero(at(part.value));
    if (&part != parts.begin())
      present = call("or", present, call("present", at(part.value)));
    all.shortcuts.append(part.shortcuts);
  }
  if (llvm::any_of(parts, [](auto &part) { return part.shortcuts.empty(); }))
    all.shortcuts.clear();
  OpAxes domain = OpAxes::of(tensor);
  towards(tensor);
  all.value = isStored ? writer.store(domain, sum) : writer.map(domain, sum);
  if (excludes)
    all.value = writer.mask(domain, all.value, present);
  return all;
}

std::optional<Addend> Reverse::getGradient(Value tensor) {
  auto found = terms.find(tensor);
  if (found == terms.end())
    return std::nullopt;
  return addUp(tensor, found->second);
}

/// A sum gives gradients even to the terms that it skipped. They are excluded
/// only when they reach an op that would mix them with others.
Addend Reverse::restrict(Value tensor, Addend gradient) {
  if (!std::exchange(gradient.isRestricted, true))
    gradient.value = towards(tensor).restrictTo(tensor, gradient.value);
  return gradient;
}

/// The sum over `axes` of `tensor` times its gradient, at the other axes.
Formula Reverse::sumProducts(Value tensor, const Addend &gradient,
                             ArrayRef<int64_t> axes) {
  SmallVector<IndexSpace, 0> spaces;
  for (const Shortcut &shortcut : gradient.shortcuts) {
    const IndexSpace &its = shortcut.space;
    IndexSpace space{
        its.labels, {its.result, its.result}, dropAxes(its.operands[0], axes)};
    if (!(collectLabels(space.result) & ~collectLabels(its.result)))
      spaces.push_back(space);
  }

  writer.name(tensor, ".delta");
  if (spaces.empty() || spaces.size() < gradient.shortcuts.size()) {
    OpAxes domain = OpAxes::of(tensor);
    Value products = writer.map(domain, at(tensor) * at(gradient.value));
    return writer.orZero(at(writer.sum(domain, products, axes)));
  }
  Formula sum = 0;
  for (auto [space, shortcut] : llvm::zip_equal(spaces, gradient.shortcuts))
    sum = sum + writer.orZero(at(writer.einsum(
                    space, {shortcut.result, shortcut.gradient}, false)));
  return sum;
}

//===----------------------------------------------------------------------===//
// Ops on an index space
//===----------------------------------------------------------------------===//

/// dx = einsum(dy, the other operands).
void Reverse::pull(EinsumOp op, const Addend &gradient) {
  IndexSpace space = op.getIndexSpace();
  Addend dy = restrict(op, gradient);
  for (auto [number, x, axes] :
       llvm::enumerate(op.getInputs(), space.operands)) {
    if (!varies(x))
      continue;
    IndexSpace back{space.labels, {space.result}, axes};
    SmallVector<Value> operands{dy.value};
    for (auto [other, y, its] :
         llvm::enumerate(op.getInputs(), space.operands)) {
      if (other == number)
        continue;
      // A sweep takes its weights from the first operand that could give them.
      size_t place = writer.isMatrix(y) && !writer.isMatrix(dy.value)
                         ? 0
                         : operands.size();
      operands.insert(operands.begin() + place, y);
      back.operands.insert(back.operands.begin() + place, its);
    }
    towards(x);
    if (!repeatsLabel(axes)) {
      add(x, {writer.einsum(back, operands, writer.isMatrix(x)),
              false,
              {{op, dy.value, {space.labels, {axes}, space.result}}}});
      continue;
    }

    // Only the diagonal has a gradient.
    OpAxes diagonal;
    SmallVector<Formula> labels(space.labels.size(), 0);
    back.result.clear();
    for (unsigned label : llvm::seq<unsigned>(space.labels.size())) {
      if (!(collectLabels(axes) & bit(label)))
        continue;
      labels[label] = Formula::index(back.result.size());
      back.result.push_back({label});
      diagonal.labels += space.labels[label].name;
      diagonal.shape.push_back(space.labels[label].size);
    }
    add(x, {writer.scatter(diagonal, writer.einsum(back, operands, false),
                           shapeOf(x), selectAxes(space, axes, labels))});
  }
}

void Reverse::pull(RearrangeOp op, const Addend &dy) {
  IndexSpace back = op.getIndexSpace();
  std::swap(back.operands[0], back.result);
  add(op.getInput(),
      {towards(op.getInput()).rearrange(back, dy.value), dy.isRestricted});
}

//===----------------------------------------------------------------------===//
// Ops with expressions
//===----------------------------------------------------------------------===//

/// The expression is `linear` in some tensors, and takes each element once.
void Reverse::throughExpression(const OpAxes &domain, const Formula &expression,
                                const Addend &gradient, ValueRange linear) {
  for (const Partial &partial : findPartials(
           expression, [&](Value x) { return varies(x); },
           writer.isMatrix(gradient.value) ? &writer.analysis : nullptr)) {
    Value x = partial.read.getTensor();
    Value parts = towards(x).map(domain, partial.times(at(gradient.value)));
    if (!partial.guard.empty())
      parts = writer.mask(domain, parts, allHold(partial.guard));
    Addend dx{writer.sumInto(domain, parts, partial.read)};
    dx.isRestricted =
        gradient.isRestricted && dx.value == parts && partial.isAlwaysRead();
    if (llvm::is_contained(linear, x)) {
      dx.shortcuts = gradient.shortcuts;
      for (Shortcut &shortcut : dx.shortcuts) {
        IndexSpace::Axes &axes = shortcut.space.operands[0];
        axes = llvm::map_to_vector(
            partial.read.getOperands(),
            [&](const Formula &index) { return axes[*index.asIndex()]; });
      }
    }
    add(x, dx);
  }
}

void Reverse::pull(MapOp op, const Addend &dy) {
  throughExpression(OpAxes::of(op), Formula::of(op.getBody()), restrict(op, dy),
                    getLinearOperands(op));
}

void Reverse::pull(MaskOp op, const Addend &dy) {
  OpAxes domain = OpAxes::of(op);
  Formula predicate = Formula::of(op.getPredicate());
  Value x = op.getInput();
  bool isPlain =
      llvm::none_of(getReadTensors(op),
                    [&](Value read) { return writer.mayBeAbsent(read); }) &&
      !writer.analysis.mayBeFaulty(op);
  Addend dx = isPlain ? dy : restrict(op, dy);
  if (!op.excludes()) {
    Value filled = towards(op).mask(domain, dx.value, !predicate);
    throughExpression(domain, Formula::of(op.getFill()), {filled});
    dx.shortcuts.clear();
  }
  if (!op.excludes() || !dx.isRestricted)
    dx.value = towards(x).mask(domain, dx.value, predicate);
  dx.isRestricted = true;
  add(x, dx);
}

void Reverse::pull(DropoutOp op, const Addend &dy) {
  Addend dx = dy;
  dx.value = towards(op.getInput()).repeat(op, dy.value);
  add(op.getInput(), dx);

  // The rate scales all that is kept by 1 / (1 - rate).
  Formula rate = Formula::of(op.getRate());
  if (findPartials(rate, [&](Value x) { return varies(x); }).empty())
    return;
  auto allAxes = llvm::to_vector(llvm::seq<int64_t>(typeOf(op).getRank()));
  Formula sum = sumProducts(op, dy, allAxes);
  throughExpression(
      {}, rate, {towards(op).map({}, where(rate < 1.0, sum / (1.0 - rate)))});
}

void Reverse::pull(UpdateOp op, const Addend &dy) {
  Value target = op.getTarget(), source = op.getSource();
  OpAxes domain{op.getLabels().str(), shapeOf(source)};
  if (varies(target))
    add(target,
        {writer.update(op, dy.value, towards(target).map(domain, 0.0))});
  if (!varies(source))
    return;

  // Of several writes to one position, only the last counts.
  SmallVector<Formula> position = raiseAll(op.getPosition());
  Formula number = flatten(allIndices(domain.shape.size()), domain.shape);
  writer.name(op, ".writer");
  Value nobody = writer.map(OpAxes::of(target), -1);
  Formula last = Formula::read(
      writer.update(op, nobody, writer.map(domain, number)), position);
  SmallVector<Formula> counts{equal(last, number)};
  if (!op.getPredicate().empty())
    counts.insert(counts.begin(), Formula::of(op.getPredicate()));
  Value read = towards(source).map(domain, Formula::read(dy.value, position));
  add(source, {writer.mask(domain, read, allHold(counts))});
}

void Reverse::pull(ScatterOp op, const Addend &dy) {
  Value source = op.getSource();
  Value read =
      towards(source).map({op.getLabels().str(), shapeOf(source)},
                          Formula::read(dy.value, raiseAll(op.getPosition())));
  // An axis of the result that is not one of the source's has a label of its
  // own.
  IndexSpace space{{}, {{}}, {}};
  StringRef letters =
      getDefaultLabels(typeOf(source).getRank() + typeOf(op).getRank());
  auto addLabel = [&](const SizeExpr &size) -> IndexSpace::Axis {
    space.labels.push_back({letters[space.labels.size()], size});
    return {static_cast<unsigned>(space.labels.size() - 1)};
  };
  for (const SizeExpr &size : shapeOf(source))
    space.operands[0].push_back(addLabel(size));
  for (auto [subscript, size] :
       llvm::zip(raiseAll(op.getPosition()), shapeOf(op))) {
    std::optional<unsigned> index = subscript.asIndex();
    bool isKept = index && shapeOf(source)[*index] == size &&
                  !(collectLabels(space.result) & bit(*index));
    space.result.push_back(isKept ? IndexSpace::Axis{*index} : addLabel(size));
  }
  add(source, {writer.restrictTo(read, read), false, {{op, dy.value, space}}});
}

//===----------------------------------------------------------------------===//
// Ops along axes
//===----------------------------------------------------------------------===//

/// dS = P · (dP - δ), with δ = Σ P·dP - d_lse - total · d_total.
void Reverse::pull(SoftmaxOp op) {
  SmallVector<std::optional<Addend>> gradients;
  Formula delta = 0;
  for (auto [number, weights] : llvm::enumerate(op.getWeights()))
    if (const std::optional<Addend> &dp =
            gradients.emplace_back(getGradient(weights)))
      delta = delta + sumProducts(weights, *dp, op.getAxes(number));
  if (std::optional<Addend> dLse = getGradient(op.getLogSumExp()))
    delta = delta - writer.orZero(at(dLse->value));
  if (std::optional<Addend> dTotal = getGradient(op.getTotal()))
    delta = delta - at(op.getTotal()) * writer.orZero(at(dTotal->value));
  if (delta.isSameAs(0))
    return;
  writer.name(op.getResult(0), ".delta");
  Value stored = delta.getTensor()
                     ? delta.getTensor()
                     : writer.store(OpAxes::of(op.getMax()), delta);

  for (auto [number, scores, weights, dp] :
       llvm::enumerate(op.getInputs(), op.getWeights(), gradients)) {
    OpAxes domain = OpAxes::of(weights);
    Formula own = dp ? writer.orZero(at(dp->value)) : 0;
    Formula shared =
        Formula::read(stored, domain.indicesWithout(op.getAxes(number)));
    add(scores, {towards(scores).map(domain, at(weights) * (own - shared)),
                 /*isRestricted=*/true});
  }
}

void Reverse::pull(ReduceOp op, const Addend &dy) {
  Value x = op.getInput();
  if (op.getKind() == Reduction::Max) {
    add(x, {pullBackMax(writer, op, dy.value), true});
    return;
  }
  OpAxes domain{op.getLabels().str(), shapeOf(x)};
  Formula same = Formula::read(dy.value, domain.indicesWithout(op.getAxes()));
  add(x, {towards(x).map(domain, same),
          false,
          {{op, dy.value, Contraction::of(op)->space}}});
}

void Reverse::pull(ScanOp op, const Addend &dy) {
  Value x = op.getInput();
  add(x, {op.getKind() == Reduction::Max
              ? pullBackMax(writer, op, dy.value)
              : towards(x).runningSum(op, dy.value, !op.getReverse(),
                                      op.getSegments(), op.getExclusive())});
}

void Reverse::pull(SliceOp op, const Addend &dy) {
  Value x = op.getInput();
  bool excludes = writer.mayBeAbsent(x) || writer.mayBeAbsent(dy.value);
  add(x, {towards(x).pad(OpAxes::of(op), dy.value, op.getAxis(), op.getStart(),
                         shapeOf(x)[op.getAxis()] - op.getStop(), excludes),
          dy.isRestricted});
}

void Reverse::pull(PadOp op, const Addend &dy) {
  Value x = op.getInput();
  add(x, {towards(x).slice(OpAxes::of(op), dy.value, op.getAxis(),
                           op.getBefore(), shapeOf(x)[op.getAxis()]),
          dy.isRestricted});
}

void Reverse::pull(ConcatOp op, const Addend &dy) {
  SizeExpr start = 0;
  for (Value x : op.getInputs()) {
    const SizeExpr &length = shapeOf(x)[op.getAxis()];
    add(x, {towards(x).slice(OpAxes::of(op), dy.value, op.getAxis(), start,
                             length),
            dy.isRestricted});
    start = start + length;
  }
}

void Reverse::visit(Operation *op) {
  if (auto softmax = dyn_cast<SoftmaxOp>(op))
    return pull(softmax);
  if (std::optional<Addend> dy = getGradient(op->getResult(0)))
    llvm::TypeSwitch<Operation *>(op)
        .Case<EinsumOp, RearrangeOp, MapOp, MaskOp, DropoutOp, UpdateOp,
              ScatterOp, ReduceOp, ScanOp, SliceOp, PadOp, ConcatOp>(
            [&](auto known) { pull(known, *dy); });
}

SmallVector<Value> pullBack(OpWriter &writer, ArrayRef<Operation *> ops,
                            ArrayRef<Seed> seeds, ValueRange inputs) {
  Reverse reverse(writer);
  reverse.findVarying(ops, inputs);
  for (auto [tensor, gradient] : seeds)
    reverse.add(tensor, {gradient});
  for (Operation *op : llvm::reverse(ops))
    reverse.visit(op);
  return llvm::map_to_vector(inputs, [&](Value input) {
    return reverse.getGradient(input).value_or(Addend()).value;
  });
}

} // namespace attn::autodiff
