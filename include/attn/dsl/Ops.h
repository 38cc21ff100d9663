// The ops on whole tensors. Each throws Error, and changes nothing, if its
// constraints do not hold.

#ifndef ATTN_DSL_OPS_H
#define ATTN_DSL_OPS_H

#include "attn/abi.h"
#include "attn/dsl/Pattern.h"
#include "attn/dsl/Value.h"

#include <functional>
#include <optional>
#include <utility>

namespace attn::dsl {

/// What an op computes at each of its positions: a lambda that takes the
/// indices of the last axes, as many as it likes, or a value to broadcast.
struct IndexFunction {
  using Body = std::function<Value(Span<Index>)>;

  IndexFunction(std::size_t arity, Body body)
      : arity(arity), body(std::move(body)) {}
  template <std::convertible_to<Value> T>
  IndexFunction(const T &value)
      : IndexFunction(0, [copy = Value(value)](Span<Index>) { return copy; }) {}
  template <typename Lambda>
    requires(!std::convertible_to<Lambda, Value>)
  IndexFunction(Lambda lambda) : IndexFunction(wrap<>(lambda)) {}

  std::size_t arity;
  Body body;

private:
  /// Adds an index at a time until the lambda accepts them.
  template <std::size_t... Axes, typename Lambda>
  static IndexFunction wrap(Lambda &lambda) {
    constexpr std::size_t count = sizeof...(Axes);
    static_assert(count <= ATTN_MAX_RANK, "expected a lambda over indices");
    if constexpr (std::is_invocable_v<Lambda &,
                                      decltype(Span<Index>()[Axes])...>)
      return {count, [lambda]([[maybe_unused]] Span<Index> indices) mutable {
                return Value(lambda(indices[Axes]...));
              }};
    else if constexpr (count <= ATTN_MAX_RANK)
      return wrap<Axes..., count>(lambda);
  }
};

/// One axis, `-1`, or several, `{1, 2}`.
struct Axes : std::vector<int> {
  Axes(int axis) : std::vector<int>{axis} {}
  Axes(std::initializer_list<int> axes) : std::vector<int>(axes) {}
  Axes(std::vector<int> axes = {}) : std::vector<int>(std::move(axes)) {}
};

/// Sizes for letters of a pattern: `{{'l', 64}}`.
using LetterSizes = Span<std::pair<char, Size>>;

Value einsum(Pattern pattern, Span<Value> operands, LetterSizes sizes = {},
             Location where = Location::here());

/// `einsum("qd,td->qt", q, k)`
template <std::convertible_to<Value>... Operands>
Value einsum(PatternFor<sizeof...(Operands)> pattern,
             const Operands &...operands) {
  return einsum(pattern, {Value(operands)...}, {}, pattern.where);
}

Value rearrange(Pattern pattern, const Value &x, LetterSizes sizes = {},
                Location where = Location::here());

/// The tensor of this shape whose elements `element` gives.
Value map(Span<Size> shape, const IndexFunction &element,
          Location where = Location::here());

/// Excludes the elements where `keep` is false, or replaces them with `fill`.
Value mask(const Value &x, const IndexFunction &keep,
           Location where = Location::here());
Value mask(const Value &x, const IndexFunction &keep, const IndexFunction &fill,
           Location where = Location::here());

Value softmax(const Value &x, const Axes &over = -1,
              Location where = Location::here());

struct Scores {
  Value tensor;
  Axes over = -1;
};
struct Softmax {
  /// One for each of the scores.
  std::vector<Value> weights;
  Value logSumExp;
};
/// One softmax over several tensors at once.
Softmax jointSoftmax(Span<Scores> scores, Location where = Location::here());

enum class Reduction : std::uint8_t { Sum, Max };

Value reduce(Reduction kind, const Value &x, const Axes &over,
             Location where = Location::here());

struct ScanOptions {
  bool reverse = false, exclusive = false;
  /// Booleans that say where the scan starts afresh.
  std::optional<Value> segments = {};
};
Value scan(Reduction kind, const Value &x, int axis,
           const ScanOptions &options = {}, Location where = Location::here());

/// The positions from `from` to just before `to`, by default the end.
Value slice(const Value &x, int axis, const Size &from,
            const std::optional<Size> &to = {},
            Location where = Location::here());

/// As the fill of a `pad`, makes the new positions excluded.
inline constexpr std::nullopt_t excluded = std::nullopt;
/// `fill` is a literal.
Value pad(const Value &x, int axis, const Size &before, const Size &after,
          const std::optional<Value> &fill = 0,
          Location where = Location::here());

Value concat(Span<Value> parts, int axis, Location where = Location::here());

Value dropout(const Value &x, const Value &rate, const Value &seed,
              const Axes &shared = {}, Location where = Location::here());
/// Dropouts are independent, unless they are given the same stream and seed.
Value dropout(const Value &x, const Value &rate, const Value &seed,
              const Axes &shared, std::optional<std::int64_t> stream,
              Location where = Location::here());

/// An input with `source` written into it. For the indices of `source`,
/// `target` gives the element to overwrite, such as `cache(b, start + s, d)`,
/// and `onlyIf` whether to do so.
Value update(const IndexFunction &target, const Value &source,
             const std::optional<IndexFunction> &onlyIf = {},
             Location where = Location::here());

/// A tensor of this shape, to which each element of `source` is added at the
/// position that its indices give, one subscript for each axis.
Value scatter(const Value &source, Span<Size> shape,
              Span<IndexFunction> position, Location where = Location::here());

/// `x`, which derivatives take as a constant.
Value stopGradient(const Value &x, Location where = Location::here());

/// Applies a graph of the standard library, such as "rms_norm".
Value call(std::string_view name, Span<Value> arguments,
           Location where = Location::here());

} // namespace attn::dsl

#endif // ATTN_DSL_OPS_H
