// Expressions, and the rules by which their operands combine.

#include "DSL/Site.h"
#include "Graph/Limits.h"
#include "attn/Error.h"

#include "llvm/ADT/StringExtras.h"

namespace attn::dsl {

using Kind = Node::Kind;

void Origin::raise(std::string_view message) const {
  throw Error(fmt::format("{}:{}: error: {}", file, line, message));
}

void Origin::checkName(std::string_view name, std::string_view what) const {
  if (name.empty() || llvm::isDigit(name.front()) ||
      !llvm::all_of(name, [](char c) { return llvm::isAlnum(c) || c == '_'; }))
    fail("'{}' cannot name {}; use letters, digits and '_', and start with no "
         "digit",
         name, what);
}

size_t Origin::findAxis(int axis, size_t rank) const {
  int64_t found = axis < 0 ? axis + static_cast<int64_t>(rank) : axis;
  if (found < 0 || found >= static_cast<int64_t>(rank))
    fail("there is no axis {} in a tensor of {}", axis, graph::countAxes(rank));
  return found;
}

std::shared_ptr<GraphState> findGraph(Span<Value> values,
                                      const Origin &origin) {
  std::shared_ptr<GraphState> found;
  for (const Value &value : values) {
    const std::shared_ptr<GraphState> &graph = value.getNode().graph;
    if (found && graph && found != graph)
      origin.fail("the operands belong to different graphs");
    found = found ? found : graph;
  }
  return found;
}

std::string chooseLabels(llvm::ArrayRef<attn::SizeExpr> shape,
                         std::string hints) {
  hints.resize(shape.size(), ' ');
  for (auto [label, size] : llvm::zip_equal(hints, shape)) {
    std::string candidates = llvm::toLower(size.str().front()) +
                             graph::getDefaultLabels(2 * ATTN_MAX_RANK).str();
    for (char candidate : candidates)
      if (!llvm::isAlpha(label) && !llvm::is_contained(hints, candidate))
        label = candidate;
  }
  return hints;
}

/// NumPy's rule: axes line up at the end, and those of size 1 stretch.
static void broadcast(Node &result, const Node &operand) {
  graph::Shape before = result.shape;
  if (operand.shape.size() > before.size()) {
    result.shape.insert(result.shape.begin(),
                        operand.shape.size() - before.size(), 1);
    result.labels = operand.labels;
  }
  for (auto [size, other] :
       llvm::zip(llvm::reverse(result.shape), llvm::reverse(operand.shape))) {
    if (size != other && size != 1 && other != 1)
      result.origin.fail(
          "the shapes {} and {} do not broadcast, since {} is not {}",
          graph::spellShape(before), graph::spellShape(operand.shape),
          size.str(), other.str());
    size = size == 1 ? other : size;
  }
}

/// Finishes a node whose operands from `first` on are part of its expression.
static Value combine(Node node, size_t first) {
  /// Past this, an operand becomes an op of its own. So a loop that keeps
  /// squaring a tensor makes a graph of linear size.
  constexpr size_t maxInlineTerms = 100;
  node.graph = findGraph(node.operands, node.origin);
  for (const Value &value : llvm::drop_begin(node.operands, first)) {
    const Node &operand = value.getNode();
    if (operand.usesIndicesOf && node.usesIndicesOf &&
        operand.usesIndicesOf != node.usesIndicesOf)
      node.origin.fail("the indices of two lambdas cannot be combined");
    node.usesIndicesOf = std::max(node.usesIndicesOf, operand.usesIndicesOf);
    broadcast(node, operand);
    if (operand.terms > maxInlineTerms && operand.graph &&
        !operand.usesIndicesOf && !operand.hasF64)
      Site(node.graph, node.origin).getTensor(value);
    bool isLeaf = operand.tensor && operand.isRead();
    node.terms += isLeaf ? 1 + operand.shape.size() : operand.terms;
    node.depth = std::max(node.depth, 1 + (isLeaf ? 1 : operand.depth));
    node.hasF64 |= operand.hasF64;
  }
  if (node.terms > graph::maxExpressionSize || node.depth > graph::maxNesting)
    node.origin.fail("the expression is past the limit of {} terms or {} "
                     "levels; make part of it a map",
                     graph::maxExpressionSize, graph::maxNesting);
  return makeValue(std::move(node));
}

Value pointwise(std::string_view spelling, Span<Value> operands,
                Location where) {
  return combine({.kind = Kind::Apply,
                  .origin = where,
                  .spelling = std::string(spelling),
                  .operands = {operands.begin(), operands.end()},
                  .hasF64 = spelling == "f64"},
                 0);
}

Value cast(const Value &x, DType type, Location where) {
  return type == DType::Bool ? pointwise("<>", {x, 0}, where)
                             : pointwise(toString(type), {x}, where);
}

Value Value::at(Span<Value> subscripts, Location where) const {
  Node element{.kind = Kind::Element, .origin = where, .operands = {*this}};
  if (subscripts.size() != node->shape.size())
    element.origin.fail(
        "a tensor of shape {} does not take {}", graph::spellShape(node->shape),
        graph::countOf(subscripts.size(), "subscript", "subscripts"));
  if (node->graph)
    Site(node->graph, where).getTensor(*this);
  llvm::append_range(element.operands, subscripts);
  return combine(std::move(element), 1);
}

Value Value::literal(bool number) {
  return makeValue({.kind = Kind::Literal, .number = number});
}
Value Value::literal(int64_t number) {
  return makeValue({.kind = Kind::Literal, .number = number});
}
Value Value::literal(double number) {
  if (std::isnan(number)) // The language has no word for it.
    return pointwise("/", {0.0, 0.0}, {"", 0});
  return makeValue({.kind = Kind::Literal, .number = number});
}

Value::Value(const Size &size)
    : Value(makeValue({.kind = Kind::Size, .size = size.getFormula()})) {}

std::vector<Size> Value::shape() const {
  return std::vector<Size>(node->shape.begin(), node->shape.end());
}

Size Value::size(int axis, Location where) const {
  return Size(node->shape[Origin(where).findAxis(axis, node->shape.size())]);
}

Value Value::named(std::string_view name, Location where) const {
  Site site({*this}, where);
  site.origin.checkName(name, "a value");
  mlir::Value tensor = site.getTensor(*this);
  if (auto result = llvm::dyn_cast<mlir::OpResult>(tensor))
    graph::setName(result, name);
  return site.wrap(tensor, node->labels);
}

} // namespace attn::dsl
