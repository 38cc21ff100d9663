// Each op hands its parts to the GraphBuilder that the text's parser uses, so
// the two agree on every rule and message.

#include "attn/dsl/Ops.h"

#include "DSL/Site.h"

namespace attn::dsl {

static const std::string &labelsOf(const Value &x) {
  return x.getNode().labels;
}

/// The letters of some axes of `x`.
static std::string spell(const Value &x, const Axes &axes,
                         const Origin &origin) {
  std::string letters;
  for (int axis : axes) {
    char letter = labelsOf(x)[origin.findAxis(axis, labelsOf(x).size())];
    if (llvm::is_contained(letters, letter))
      origin.fail("the axis {} is listed twice", axis);
    letters += letter;
  }
  return letters;
}

/// What the parser checks of each size that it reads.
static const attn::SizeExpr &getExtent(const Size &size, const Origin &origin) {
  if (auto reason = graph::whyNotAnExtent(size.getFormula()))
    origin.raise(*reason);
  return size.getFormula();
}

static graph::NamedSizes getNamedSizes(LetterSizes sizes,
                                       const Origin &origin) {
  graph::NamedSizes named;
  for (const auto &[letter, size] : sizes)
    if (!named.emplace(std::string{letter}, getExtent(size, origin)).second)
      origin.fail("'{}' is sized twice", letter);
  return named;
}

/// Wraps an einsum or a rearrange, keeping the letters that its result has.
static Value wrapIndexed(const Site &site, graph::GraphBuilder::Result result) {
  mlir::Operation *op = site.graph->require(result).getDefiningOp();
  llvm::StringRef pattern = op->getAttrOfType<mlir::StringAttr>("pattern");
  std::string hints;
  for (const graph::PatternAxis &axis : site.graph->require(
           graph::parseTerm(op->getLoc(), pattern.split("->").second)))
    hints += axis.isGroup ? " " : axis.letters;
  return site.wrap(result, hints);
}

Value einsum(Pattern pattern, Span<Value> operands, LetterSizes sizes,
             Location where) {
  Site site(operands, where);
  return wrapIndexed(site, site.build().einsum(pattern.text,
                                               site.getTensors(operands),
                                               getNamedSizes(sizes, where)));
}

Value rearrange(Pattern pattern, const Value &x, LetterSizes sizes,
                Location where) {
  Site site({x}, where);
  return wrapIndexed(site,
                     site.build().rearrange(pattern.text, site.getTensor(x),
                                            getNamedSizes(sizes, where)));
}

Value map(Span<Size> shape, const IndexFunction &element, Location where) {
  if (shape.size() > ATTN_MAX_RANK)
    Origin(where).fail("a tensor of {} is past the limit of {}",
                       graph::countAxes(shape.size()), int{ATTN_MAX_RANK});
  LambdaBody body(element, shape.size(), where);
  const Node &inner = body.value.getNode();
  graph::Shape formulas = getFormulas(shape);
  Value result =
      makeValue({.kind = Node::Kind::Tensor,
                 .origin = where,
                 .operands = {body.value},
                 .graph = inner.graph,
                 .shape = formulas,
                 .labels = chooseLabels(
                     formulas, inner.shape == formulas ? inner.labels : ""),
                 .bindsIndicesOf = body.lambda,
                 .terms = inner.terms + 1,
                 .depth = inner.depth + 1});
  if (inner.graph)
    Site(inner.graph, where).getTensor(result);
  return result;
}

static Value maskWith(const Value &x, const IndexFunction &keep,
                      const IndexFunction *fill, const Origin &origin) {
  const std::string &labels = labelsOf(x);
  LambdaBody predicate(keep, labels.size(), origin);
  LambdaBody filler(fill ? *fill : IndexFunction(0), labels.size(), origin);
  Site site({x, predicate.value, filler.value}, origin);
  mlir::Value input = site.getTensor(x);
  std::optional<graph::Formula> filling;
  if (fill)
    filling = site.getExpression(filler, labels);
  return site.wrap(site.build().mask(labels, input,
                                     site.getExpression(predicate, labels),
                                     filling),
                   labels);
}

Value mask(const Value &x, const IndexFunction &keep, Location where) {
  return maskWith(x, keep, nullptr, where);
}

Value mask(const Value &x, const IndexFunction &keep, const IndexFunction &fill,
           Location where) {
  return maskWith(x, keep, &fill, where);
}

/// The weights, and then the log-sum-exp if it is wanted.
static std::vector<Value> normalize(Span<Scores> scores, bool withLogSumExp,
                                    const Origin &origin) {
  std::vector<Value> inputs;
  for (const Scores &part : scores)
    inputs.push_back(part.tensor);
  Site site(inputs, origin);
  std::vector<graph::GraphBuilder::SoftmaxInput> parts;
  for (const auto &[tensor, over] : scores)
    parts.push_back({labelsOf(tensor), site.getTensor(tensor),
                     spell(tensor, over, origin)});
  std::vector<Value> results;
  for (mlir::Value result :
       site.graph->require(site.build().softmax(parts, withLogSumExp))) {
    size_t i = results.size();
    results.push_back(
        site.wrap(result, i < parts.size() ? parts[i].pattern : ""));
  }
  return results;
}

Value softmax(const Value &x, const Axes &over, Location where) {
  return normalize({{x, over}}, /*withLogSumExp=*/false, where).front();
}

Softmax jointSoftmax(Span<Scores> scores, Location where) {
  std::vector<Value> all = normalize(scores, /*withLogSumExp=*/true, where);
  return {{all.begin(), all.end() - 1}, all.back()};
}

static graph::Reduction convert(Reduction kind) {
  return kind == Reduction::Max ? graph::Reduction::Max : graph::Reduction::Sum;
}

Value reduce(Reduction kind, const Value &x, const Axes &over, Location where) {
  Site site({x}, where);
  std::string dropped = spell(x, over, where), kept = labelsOf(x);
  std::erase_if(kept, [&](char c) { return llvm::is_contained(dropped, c); });
  return site.wrap(site.build().reduce(convert(kind), labelsOf(x),
                                       site.getTensor(x), dropped),
                   kept);
}

Value scan(Reduction kind, const Value &x, int axis, const ScanOptions &options,
           Location where) {
  Site site({x}, where);
  return site.wrap(
      site.build().scan(
          convert(kind), labelsOf(x), site.getTensor(x), spell(x, axis, where),
          options.reverse, options.exclusive,
          options.segments ? site.getTensor(*options.segments) : mlir::Value()),
      labelsOf(x));
}

Value slice(const Value &x, int axis, const Size &from,
            const std::optional<Size> &to, Location where) {
  Site site({x}, where);
  return site.wrap(
      site.build().slice(labelsOf(x), site.getTensor(x), spell(x, axis, where),
                         getExtent(from, where),
                         getExtent(to.value_or(x.size(axis, where)), where)),
      labelsOf(x));
}

Value pad(const Value &x, int axis, const Size &before, const Size &after,
          const std::optional<Value> &fill, Location where) {
  Site site({x}, where);
  if (fill && fill->getNode().kind != Node::Kind::Literal)
    site.origin.fail("the fill of a pad must be a literal");
  return site.wrap(
      site.build().pad(labelsOf(x), site.getTensor(x), spell(x, axis, where),
                       getExtent(before, where), getExtent(after, where),
                       fill ? std::optional(fill->getNode().number)
                            : std::nullopt),
      labelsOf(x));
}

Value concat(Span<Value> parts, int axis, Location where) {
  Site site(parts, where);
  return site.wrap(site.build().concat(labelsOf(parts[0]),
                                       site.getTensors(parts),
                                       spell(parts[0], axis, where)),
                   labelsOf(parts[0]));
}

Value dropout(const Value &x, const Value &rate, const Value &seed,
              const Axes &shared, Location where) {
  return dropout(x, rate, seed, shared, std::nullopt, where);
}

Value dropout(const Value &x, const Value &rate, const Value &seed,
              const Axes &shared, std::optional<int64_t> stream,
              Location where) {
  Site site({x, rate, seed}, where);
  return site.wrap(site.build().dropout(labelsOf(x), site.getTensor(x),
                                        site.getExpression(rate, ""),
                                        site.getExpression(seed, ""),
                                        spell(x, shared, where), stream),
                   labelsOf(x));
}

Value update(const IndexFunction &target, const Value &source,
             const std::optional<IndexFunction> &onlyIf, Location where) {
  const std::string &labels = labelsOf(source);
  LambdaBody element(target, labels.size(), where);
  LambdaBody predicate(onlyIf.value_or(true), labels.size(), where);
  Site site({source, element.value, predicate.value}, where);
  std::optional<graph::Formula> condition;
  if (onlyIf)
    condition = site.getExpression(predicate, labels);
  return site.wrap(site.build().update(labels,
                                       site.getExpression(element, labels),
                                       site.getTensor(source), condition),
                   "");
}

Value scatter(const Value &source, Span<Size> shape,
              Span<IndexFunction> position, Location where) {
  const std::string &labels = labelsOf(source);
  Site site({source}, where);
  std::vector<graph::Formula> subscripts;
  for (const IndexFunction &subscript : position)
    subscripts.push_back(site.getExpression(
        LambdaBody(subscript, labels.size(), where), labels));
  return site.wrap(site.build().scatter(labels, site.getTensor(source),
                                        getFormulas(shape), subscripts),
                   "");
}

Value stopGradient(const Value &x, Location where) {
  Site site({x}, where);
  return site.wrap(site.build().stopGradient(site.getTensor(x)), labelsOf(x));
}

Value call(std::string_view name, Span<Value> arguments, Location where) {
  Site site(arguments, where);
  graph::Callee callee = site.graph->findCallee(name, where);
  llvm::SmallVector<mlir::Value> inputs;
  for (auto [i, argument] : llvm::enumerate(arguments)) {
    // As in the text, a scalar such as 10000 takes the type that is wanted.
    mlir::Type wanted;
    if (i < callee.inputTypes.size() && argument.getNode().shape.empty())
      wanted =
          llvm::cast<graph::TensorType>(callee.inputTypes[i]).getComputeType();
    inputs.push_back(site.getTensor(argument, wanted));
  }
  return site.wrap(site.graph->require(site.build().call(callee, inputs))[0],
                   "");
}

} // namespace attn::dsl
