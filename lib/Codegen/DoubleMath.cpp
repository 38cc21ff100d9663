#include "Codegen/DoubleMath.h"

#include "Codegen/Math.h"

#include <numbers>

using namespace mlir;

namespace attn {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double notANumber = std::numeric_limits<double>::quiet_NaN();
constexpr int64_t fractionBits = 52, exponentBias = 1023;

/// Constants as sums of doubles, each the rounding error of those before it.
constexpr double ln2Parts[] = {0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56};
constexpr double halfPiParts[] = {0x1.921fb54442d18p0, 0x1.1a62633145c07p-54,
                                  -0x1.f1976b7ed8fbcp-110};

template <typename Op>
Expr apply(const Expr &x) {
  return x.getEmitter()->make<Op>(x);
}

template <typename Op>
Expr convert(const Expr &x, Type element) {
  Type type = withElement(x.getType(), getElementTypeOrSelf(element));
  return x.getType() == type ? x : x.getEmitter()->make<Op>(type, x);
}

Expr widen(const Expr &x) {
  return convert<arith::ExtFOp>(x, x.getEmitter()->getF64Type());
}

/// Leaves NaN as it is.
Expr clamp(const Expr &x, double limit) {
  return select(x > limit, limit, select(x < -limit, -limit, x));
}

/// The sum of coefficient(n) * x^n over n < count.
Expr series(const Expr &x, int count, function_ref<double(int)> coefficient) {
  return polynomial(
      x, llvm::map_to_vector(llvm::reverse(llvm::seq(count)), coefficient));
}

double factorial(int n) { return n < 2 ? 1 : n * factorial(n - 1); }

struct Reduced {
  /// An i64, of which only the low 32 bits count.
  Expr multiple;
  Expr rest;
};

/// x = multiple * period + rest, with the nearest multiple.
Reduced reduce(const Expr &x, ArrayRef<double> periodParts) {
  // Adding this rounds to a whole number, and leaves it in the low bits.
  constexpr double shifter = 0x1.8p52;
  Expr shifted = fma(x, 1 / periodParts.front(), shifter);
  Expr multiple = shifted - shifter, rest = x;
  for (double part : periodParts)
    rest = fma(multiple, -part, rest);
  return {convert<arith::BitcastOp>(shifted, x.getEmitter()->getI64Type()),
          rest};
}

/// 2^n, from the low 12 bits of n.
Expr powerOfTwo(const Expr &n) {
  return convert<arith::BitcastOp>((n + exponentBias) *
                                       (int64_t{1} << fractionBits),
                                   n.getEmitter()->getF64Type());
}

/// e^x - 1 for |x| up to ln(2) / 2.
Expr smallExpm1(const Expr &x) {
  return x * series(x, 13, [](int n) { return 1 / factorial(n + 1); });
}

/// sin(x + quarters * pi / 2)
Expr shiftedSine(const Expr &x, int64_t quarters) {
  auto [multiple, wideRest] = reduce(widen(x), halfPiParts);
  // Beyond this the reduction fails, and would give a plausible wrong number.
  constexpr double largestAngle = 0x1p45;
  Expr rest = select(apply<math::AbsFOp>(x) > largestAngle, notANumber,
                     convert<arith::TruncFOp>(wideRest, x.getType()));
  auto taylor = [square = rest * rest](int firstPower) {
    return series(
        square, getElementTypeOrSelf(square.getType()).isF32() ? 6 : 9,
        [&](int n) {
          return (n % 2 == 0 ? 1 : -1) / factorial(2 * n + firstPower);
        });
  };
  Expr quadrant = multiple + quarters;
  Expr sine = rest * taylor(1);
  Expr value = select(equal(quadrant & 1, 0), sine, taylor(0));
  return select(equal(quadrant & 2, 0), value, apply<arith::NegFOp>(value));
}

} // namespace

Expr copySign(const Expr &magnitude, const Expr &sign) {
  return sign.getEmitter()->make<math::CopySignOp>(magnitude, sign);
}

Expr emitExp(const Expr &x) {
  auto [multiple, rest] = reduce(clamp(x, 750), ln2Parts);
  // Two factors reach infinity and the denormals, which one cannot.
  Expr half = multiple / 2;
  return (smallExpm1(rest) + 1.0) * powerOfTwo(half) *
         powerOfTwo(multiple - half);
}

Expr emitTanh(const Expr &x) {
  auto [multiple, rest] =
      reduce(clamp(apply<math::AbsFOp>(x) * 2.0, 40), ln2Parts);
  Expr scale = powerOfTwo(multiple);
  Expr expm1 = fma(smallExpm1(rest), scale, scale - 1.0);
  return copySign(expm1 / (expm1 + 2.0), x);
}

Expr emitErf(const Expr &x) {
  Expr near = x * series(x * x, 18, [](int n) {
                return (n % 2 == 0 ? 2 : -2) * std::numbers::inv_sqrtpi /
                       (factorial(n) * (2 * n + 1));
              });
  // A Chebyshev fit of exp(x^2) erfc(x) from 1 to 6, where erf rounds to 1.
  Expr size = clamp(apply<math::AbsFOp>(x), 6);
  Expr scaled = polynomial(
      (size - 2.0) / (size + 2.0),
      {-2.22812957637235e-07, 4.146302183268488e-06, 1.859427387429402e-06,
       -1.4166339069117108e-05, -2.7640727821912852e-05, 2.7560352756678313e-05,
       0.00017436477257256738, 4.355265359817883e-05, -0.0009819771114740715,
       -0.0008471431229415333, 0.006997461739200575, 0.0037328924016564484,
       -0.07897858101571269, 0.24165819424248763, -0.4271858474139585,
       0.2553956763105057});
  Expr far = 1.0 - scaled * emitExp(apply<arith::NegFOp>(size * size));
  return select(size < 1.0, near, copySign(far, x));
}

Expr emitLog(const Expr &x) {
  Emitter &b = *x.getEmitter();
  Expr isDenormal = x < std::numeric_limits<double>::min();
  Expr bits = convert<arith::BitcastOp>(select(isDenormal, x * 0x1p54, x),
                                        b.getI64Type());
  // x = m * 2^exponent, with m from sqrt(1/2) to sqrt(2).
  constexpr int64_t unit = int64_t{1} << fractionBits;
  Expr scaled =
      (bits - std::bit_cast<int64_t>(std::numbers::sqrt2 / 2)) & -unit;
  Expr m = convert<arith::BitcastOp>(bits - scaled, x.getType());
  Expr exponent = convert<arith::SIToFPOp>(scaled, x.getType()) * 0x1p-52;
  exponent = select(isDenormal, exponent - 54.0, exponent);

  // log(m) = 2 atanh(s)
  Expr s = (m - 1.0) / (m + 1.0);
  Expr result = s * series(s * s, 11, [](int n) { return 2.0 / (2 * n + 1); });
  for (double part : llvm::reverse(ln2Parts))
    result = fma(exponent, part, result);
  Expr outside =
      select(equal(x, 0.0), -infinity, select(x < 0.0, notANumber, x));
  return select((x > 0.0) & (x < infinity), result, outside);
}

Expr emitSin(const Expr &x) { return shiftedSine(x, 0); }

Expr emitCos(const Expr &x) { return shiftedSine(x, 1); }

Expr emitPow(const Expr &x, const Expr &y) {
  Expr size = apply<math::AbsFOp>(x);
  Expr power = convert<arith::TruncFOp>(
      emitExp(widen(y) * emitLog(widen(size))), x.getType());
  auto isWhole = [](const Expr &z) {
    return equal(apply<math::FloorOp>(z), z);
  };
  Expr isOdd = isWhole(y) & !isWhole(y * 0.5);
  // These would take 0 times infinity.
  Expr isOne = equal(y, 0.0) | equal(x, 1.0) | (equal(size, 1.0) & isWhole(y));
  power = select(isOne, 1.0, power);
  power = select(isOdd, copySign(power, x), power);
  return select((x < 0.0) & (x > -infinity) & !isWhole(y), notANumber, power);
}

} // namespace attn
