#ifndef ATTN_DSL_NODE_H
#define ATTN_DSL_NODE_H

#include "Graph/Formula.h"
#include "attn/dsl/Value.h"

#include <fmt/format.h>

namespace attn::dsl {

class GraphState;

/// A Location that can be kept.
struct Origin {
  Origin() = default;
  Origin(Location where) : file(where.file), line(where.line) {}

  /// Throws an Error that points here.
  template <typename... Values>
  [[noreturn]] void fail(fmt::format_string<Values...> format,
                         Values &&...values) const {
    raise(fmt::format(format, std::forward<Values>(values)...));
  }
  [[noreturn]] void raise(std::string_view message) const;

  /// Throws unless the language could write `name` as that of `what`.
  void checkName(std::string_view name, std::string_view what) const;
  /// The axis that `axis` means among `rank`, counting back if it is negative.
  size_t findAxis(int axis, size_t rank) const;

  std::string file;
  int line = 0;
};

/// What a Value holds: an expression, which becomes a `map` when an op first
/// needs it as a tensor.
struct Node {
  using Kind = graph::Formula::Kind;

  /// A Tensor is an op's result, or else a `map` of `operands[0]` that has met
  /// no graph yet. An Element reads `operands[0]` at the other operands.
  Kind kind;
  Origin origin = {};
  std::string spelling = {};
  std::vector<Value> operands = {};
  graph::Formula::Number number = {};
  attn::SizeExpr size = {};
  size_t axis = 0;

  /// Null if it reads no input.
  std::shared_ptr<GraphState> graph = {};
  /// Null until an op computes it.
  mlir::Value tensor = {};
  graph::Shape shape = {};
  /// Letters for the axes, which only serve printing.
  std::string labels = {};

  /// The lambda whose indices it depends on, and for a `map` the lambda that it
  /// was made of. Zero for none.
  uint64_t usesIndicesOf = 0, bindsIndicesOf = 0;
  size_t terms = 1, depth = 1;
  bool hasF64 = false;

  /// Whether an expression should read `tensor` and not repeat the operands.
  /// Storing would round an f64.
  bool isRead() const {
    return kind == Kind::Tensor || (tensor && !hasF64 && !shape.empty());
  }
};

inline Value makeValue(Node node) {
  return Value(std::make_shared<Node>(std::move(node)));
}

/// The graph that the values belong to, or null. Throws if they are of two.
std::shared_ptr<GraphState> findGraph(Span<Value> values, const Origin &origin);

/// Distinct letters for the axes of `shape`: those of `hints` where it has
/// them, or else the initials of the sizes.
std::string chooseLabels(llvm::ArrayRef<attn::SizeExpr> shape,
                         std::string hints = "");

graph::Shape getFormulas(Span<Size> sizes);

} // namespace attn::dsl

#endif // ATTN_DSL_NODE_H
