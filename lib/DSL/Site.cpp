#include "DSL/Site.h"

#include <atomic>

namespace attn::dsl {

using graph::Formula;
using Kind = Node::Kind;

LambdaBody::LambdaBody(const IndexFunction &function, size_t rank,
                       const Origin &origin)
    : value(0) {
  static std::atomic<uint64_t> lambdaCount = 0;
  lambda = ++lambdaCount;
  if (function.arity > rank)
    origin.fail("the lambda takes {}, but the tensor has {}",
                graph::countOf(function.arity, "index", "indices"),
                graph::countAxes(rank));
  std::vector<Index> indices;
  for (size_t axis = rank - function.arity; axis < rank; ++axis)
    indices.push_back(makeValue(
        {.kind = Kind::Letter, .axis = axis, .usesIndicesOf = lambda}));
  value = function.body(indices);
}

Site::Site(std::shared_ptr<GraphState> state, Origin where)
    : graph(state ? std::move(state) : GraphState::latest.lock()),
      origin(std::move(where)) {
  if (!graph)
    origin.fail("an op needs a graph; declare an input first");
  GraphState::latest = graph;
}

mlir::Value Site::getTensor(const Value &value, mlir::Type wanted) const {
  Node &node = value.getNode();
  if (node.graph && node.graph != graph)
    origin.fail("this value belongs to another graph");
  if (node.tensor)
    return node.tensor;
  if (node.usesIndicesOf)
    origin.fail("an op needs whole tensors, but this value depends on the "
                "indices of a lambda");

  Site site(graph, node.origin.line ? node.origin : origin);
  LambdaBody body = node.kind == Kind::Tensor
                        ? LambdaBody(node.operands.front(), node.bindsIndicesOf)
                        : LambdaBody(value);
  mlir::Value tensor = graph->require(
      site.build().map(node.labels, site.getExpression(body, node.labels),
                       graph::labelSizes(node.labels, node.shape), wanted));
  // A value that reads no input may be used in several graphs.
  if (node.graph && !wanted)
    node.tensor = tensor;
  if (node.tensor && node.isRead())
    node.operands.clear();
  return tensor;
}

llvm::SmallVector<mlir::Value> Site::getTensors(Span<Value> values) const {
  return llvm::map_to_vector(
      values, [&](const Value &value) { return getTensor(value); });
}

Formula Site::getExpression(const LambdaBody &body,
                            llvm::StringRef labels) const {
  const Node &node = body.value.getNode();
  if (node.usesIndicesOf && node.usesIndicesOf != body.lambda)
    origin.fail("an index is used outside the lambda that received it");
  if (node.shape.size() > labels.size())
    origin.fail("a tensor of shape {} is used where there is room for {}; give "
                "it subscripts",
                graph::spellShape(node.shape), graph::countAxes(labels.size()));
  return translate(body.value, labels, graph->locate(origin));
}

Formula Site::translate(const Value &value, llvm::StringRef labels,
                        mlir::Location user) const {
  const Node &node = value.getNode();
  if (node.isRead()) {
    Formula::Contents read{Kind::Element, user, {}, {}, getTensor(value)};
    for (auto [label, size] :
         llvm::zip_equal(labels.take_back(node.shape.size()), node.shape))
      read.operands.push_back(size == 1 ? 0
                                        : Formula({Kind::Letter, {}, {label}}));
    return Formula(std::move(read));
  }

  mlir::Location loc = node.origin.line ? graph->locate(node.origin) : user;
  Formula::Contents result{.kind = node.kind,
                           .loc = loc,
                           .name = node.spelling,
                           .number = node.number,
                           .size = node.size};
  llvm::ArrayRef<Value> operands = node.operands;
  if (node.kind == Kind::Letter)
    result.name = {labels[node.axis]};
  if (node.kind == Kind::Element)
    result.tensor = getTensor(operands.consume_front());
  for (const Value &operand : operands)
    result.operands.push_back(translate(operand, labels, loc));
  return Formula(std::move(result));
}

Value Site::wrap(graph::GraphBuilder::Result result, std::string hints) const {
  mlir::Value tensor = graph->require(result);
  graph::Shape shape = graph::shapeOf(tensor);
  return makeValue({.kind = Kind::Tensor,
                    .graph = graph,
                    .tensor = tensor,
                    .shape = shape,
                    .labels = chooseLabels(shape, std::move(hints))});
}

} // namespace attn::dsl
