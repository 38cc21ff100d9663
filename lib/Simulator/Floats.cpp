// Floating-point arithmetic, done in f64 and then rounded to the type.
#include "Simulator/Statement.h"
#include "Simulator/Warp.h"

#include <algorithm>
#include <cmath>

namespace attn::sim {
namespace {

template <size_t Arity, typename Function>
Action map(Statement &statement, Function function) {
  statement.expectOperands(1 + Arity);
  Type type = statement.takeType();
  Rounding rounding = statement.takeRounding();
  return [=](Warp &warp, const Instruction &instruction) {
    for (int part = 0; part < type.parts; ++part) {
      Reals values;
      [&]<size_t... I>(std::index_sequence<I...>) {
        const Reals operands[] = {
            warp.readReals(instruction[1 + I], type, part, rounding.flush)...};
        for (int lane = 0; lane < warpSize; ++lane)
          values[lane] = function(operands[I][lane]...);
      }(std::make_index_sequence<Arity>());
      warp.write(instruction[0], type, toBits(values, type, rounding), part);
    }
  };
}

/// A number from -1 to 1 that depends only on `input`.
double getNoise(double input) {
  uint64_t bits = std::bit_cast<uint64_t>(input);
  return int64_t((bits ^ bits >> 29) * 0x9E3779B97F4A7C15) * 0x1p-63;
}

/// An instruction that may be approximate. With the rounding to f32, its errors
/// are then about those recorded on an H100. Exact results stay exact.
struct Approximation {
  std::string_view opcode;
  double (*exact)(double);
  double relativeError, absoluteError;

  double operator()(double input) const {
    double value = exact(input);
    if (float(value) == value)
      return value;
    return value +
           getNoise(input) * (std::abs(value) * relativeError + absoluteError);
  }
};

constexpr Approximation approximations[] = {
    {"ex2", [](double x) { return std::exp2(x); }, 8e-8, 0},
    {"lg2", [](double x) { return std::log2(x); }, 3e-8, 1.2e-7},
    {"rcp", [](double x) { return 1 / x; }, 3.5e-8, 0},
    {"sqrt", [](double x) { return std::sqrt(x); }, 6e-8, 0},
    {"rsqrt", [](double x) { return 1 / std::sqrt(x); }, 6e-8, 0},
    {"tanh", [](double x) { return std::tanh(x); }, 7.9e-6, 0}};

Action decodeFunction(Statement &s, Approximation function) {
  if (!s.take("approx"))
    function.relativeError = function.absoluteError = 0;
  double bound = s.opcode == "tanh" ? 1 : INFINITY;
  return map<1>(
      s, [=](double x) { return std::clamp(function(x), -bound, bound); });
}

Action decodeExtreme(Statement &s) {
  double sign = s.opcode == "min" ? 1 : -1;
  return map<2>(s, [sign, keepNaN = s.take("NaN")](double a, double b) {
    if (std::isunordered(a, b))
      return std::isnan(a) == keepNaN ? a : b;
    return a * sign < b * sign || (a == b && std::signbit(a * sign)) ? a : b;
  });
}

Action decodeInfinityTest(Statement &s) {
  s.expectOperands(2);
  s.require({"infinite"});
  return [type = s.takeType()](Warp &warp, const Instruction &i) {
    Integers results;
    std::ranges::transform(warp.readReals(i[1], type), results.begin(),
                           [](double x) { return std::isinf(x); });
    warp.write(i[0], pred, results);
  };
}

} // namespace

Action decodeFloat(Statement &s) {
  if (!s.isReal())
    return nullptr;
  std::string_view op = s.opcode;
  if (op == "add")
    return map<2>(s, std::plus<>());
  if (op == "sub")
    return map<2>(s, std::minus<>());
  if (op == "mul")
    return map<2>(s, std::multiplies<>());
  if (op == "div") {
    // The quick form takes the reciprocal of a huge divisor to be zero.
    double huge = s.take("approx") ? 0x1p126 : INFINITY;
    s.take("full");
    return map<2>(s, [=](double a, double b) {
      return a / (std::abs(b) > huge ? b * INFINITY : b);
    });
  }
  if (op == "fma") {
    // In f64, the product of narrower numbers is exact already.
    if (Statement(s).takeType().bits < 64)
      return map<3>(s, [](double a, double b, double c) { return a * b + c; });
    return map<3>(
        s, [](double a, double b, double c) { return std::fma(a, b, c); });
  }
  if (op == "neg")
    return map<1>(s, std::negate<>());
  if (op == "abs")
    return map<1>(s, [](double a) { return std::abs(a); });
  if (op == "copysign")
    return map<2>(s, [](double a, double b) { return std::copysign(b, a); });
  if (op == "min" || op == "max")
    return decodeExtreme(s);
  if (op == "testp")
    return decodeInfinityTest(s);
  for (const Approximation &function : approximations)
    if (op == function.opcode)
      return decodeFunction(s, function);
  return nullptr;
}

} // namespace attn::sim
