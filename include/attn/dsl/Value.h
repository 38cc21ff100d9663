#ifndef ATTN_DSL_VALUE_H
#define ATTN_DSL_VALUE_H

#include "attn/DType.h"
#include "attn/Span.h"
#include "attn/dsl/Size.h"

#include <string_view>
#include <type_traits>
#include <vector>

namespace attn::dsl {

struct Node;
struct Operand;

/// A tensor, or inside a lambda one number. Operators and functions work on
/// each element and broadcast as in NumPy, and a chain of them is one `map`.
class Value {
public:
  template <typename T>
    requires std::is_arithmetic_v<T>
  Value(T number)
      : Value(literal(
            std::conditional_t<
                std::is_floating_point_v<T>, double,
                std::conditional_t<std::same_as<T, bool>, bool, std::int64_t>>(
                number))) {}
  Value(const Size &size);

  std::vector<Size> shape() const;
  /// A negative axis counts from the end, here and in every op.
  Size size(int axis, Location where = Location::here()) const;

  /// `x(b, t - 1)`: the element at these subscripts, which may be any integer
  /// values.
  template <std::convertible_to<Value>... Rest>
  Value operator()(const Operand &first, const Rest &...rest) const;
  Value at(Span<Value> subscripts, Location where = Location::here()) const;

  /// The same tensor, called `name` in messages and in the graph's text.
  Value named(std::string_view name, Location where = Location::here()) const;

  /// For attn's own use: the type is not public.
  explicit Value(std::shared_ptr<Node> node) : node(std::move(node)) {}
  Node &getNode() const { return *node; }

private:
  static Value literal(bool number);
  static Value literal(std::int64_t number);
  static Value literal(double number);

  std::shared_ptr<Node> node;
};

/// A lambda's parameter: the position along one axis.
using Index = Value;

/// A value with the line that it is used on. Operators can have no default
/// argument, but the conversion of their operands can.
struct Operand {
  template <std::convertible_to<Value> T>
  Operand(const T &value, Location where = Location::here())
      : value(value), where(where) {}

  Value value;
  Location where;
};

template <std::convertible_to<Value>... Rest>
Value Value::operator()(const Operand &first, const Rest &...rest) const {
  return at({first.value, Value(rest)...}, first.where);
}

/// Any operator or function of the language, by its spelling there: "+", "and",
/// "if", "exp".
Value pointwise(std::string_view spelling, Span<Value> operands,
                Location where = Location::here());

#define ATTN_UNARY(function, spelling)                                         \
  inline Value function(const Operand &x) {                                    \
    return pointwise(spelling, {x.value}, x.where);                            \
  }
#define ATTN_BINARY(function, spelling)                                        \
  inline Value function(const Operand &a, const Operand &b) {                  \
    return pointwise(spelling, {a.value, b.value}, b.where);                   \
  }

ATTN_UNARY(operator-, "-")
ATTN_BINARY(operator+, "+")
ATTN_BINARY(operator-, "-")
ATTN_BINARY(operator*, "*")
/// Always gives a float. `div` and `%` take integers and round down.
ATTN_BINARY(operator/, "/")
ATTN_BINARY(div, "div")
ATTN_BINARY(operator%, "mod")
ATTN_BINARY(operator==, "==")
ATTN_BINARY(operator!=, "<>")
ATTN_BINARY(operator<, "<")
ATTN_BINARY(operator<=, "<=")
ATTN_BINARY(operator>, ">")
ATTN_BINARY(operator>=, ">=")
ATTN_UNARY(operator!, "not")
ATTN_BINARY(operator&&, "and")
ATTN_BINARY(operator||, "or")
ATTN_BINARY(operator&, "bitand")
ATTN_BINARY(operator|, "bitor")
ATTN_BINARY(operator^, "bitxor")
ATTN_BINARY(operator<<, "shl")
ATTN_BINARY(operator>>, "shr")
ATTN_BINARY(min, "min")
ATTN_BINARY(max, "max")
ATTN_BINARY(pow, "pow")
ATTN_UNARY(abs, "abs")
ATTN_UNARY(relu, "relu")
ATTN_UNARY(exp, "exp")
ATTN_UNARY(log, "log")
ATTN_UNARY(log1p, "log1p")
ATTN_UNARY(sqrt, "sqrt")
ATTN_UNARY(rsqrt, "rsqrt")
ATTN_UNARY(tanh, "tanh")
ATTN_UNARY(sigmoid, "sigmoid")
ATTN_UNARY(erf, "erf")
ATTN_UNARY(present, "present")
ATTN_UNARY(sin, "sin")
ATTN_UNARY(cos, "cos")
ATTN_UNARY(floor, "floor")
ATTN_UNARY(round, "round")

#undef ATTN_UNARY
#undef ATTN_BINARY

/// `if condition then a else b`: reads only the side that it chooses.
inline Value select(const Operand &condition, const Value &a, const Value &b) {
  return pointwise("if", {condition.value, a, b}, condition.where);
}

/// Rounds or saturates to `type`. F64 computes in double precision.
Value cast(const Value &x, DType type, Location where = Location::here());

} // namespace attn::dsl

#endif // ATTN_DSL_VALUE_H
