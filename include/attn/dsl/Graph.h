#ifndef ATTN_DSL_GRAPH_H
#define ATTN_DSL_GRAPH_H

#include "attn/Kernel.h"
#include "attn/dsl/Value.h"

#include <optional>

namespace attn::dsl {

class GraphState;

/// A spec in the making: named inputs, and results computed from them. Copies
/// are the same graph, and only one thread at a time may use it or its values.
class Graph {
public:
  explicit Graph(std::string_view name, Location where = Location::here());

  /// A `float` input, which takes its type from each call.
  Value input(std::string_view name, Span<Size> shape,
              Location where = Location::here());
  Value input(std::string_view name, DType type, Span<Size> shape = {},
              Location where = Location::here());

  /// Without a `type`, the result is stored as the language's default.
  void result(std::string_view name, const Value &value,
              std::optional<DType> type = {},
              Location where = Location::here());

  /// The graph as a spec. With `origins`, each op records the line that made
  /// it, and the messages of the compiler and of failed calls point there.
  std::string text(bool origins = false) const;

  Kernel compile(const Options &options = {}) const;

private:
  std::shared_ptr<GraphState> state;
};

} // namespace attn::dsl

#endif // ATTN_DSL_GRAPH_H
