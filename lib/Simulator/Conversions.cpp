// Moves, conversions and comparisons: what takes both integers and floats.
#include "Simulator/Statement.h"
#include "Simulator/Warp.h"

#include <algorithm>
#include <cmath>

namespace attn::sim {
namespace {

Action decodeMove(Statement &s) {
  Type type = s.takeType().getStorage();
  if (s.groups.size() != 2 || std::min(s.groups[0], s.groups[1]) != 1)
    s.reject();
  size_t pieces = s.size() - 1;
  Type piece{Type::Unsigned, uint8_t(type.bits / pieces)};
  if (pieces == 1) {
    const PTXOperand &from = s.instruction[1];
    if (from.offset || from.negated || (type.bits == 64 && !from.wide))
      return [=](Warp &warp, const Instruction &i) {
        warp.write(i[0], type, warp.read(i[1], type));
      };
    // ptxas removes the moves around a wgmma's operands.
    s.instruction.followsProducts = true;
    return [](Warp &warp, const Instruction &i) {
      warp.move(i[0], i[1]);
      if (warp.products.isInFlight())
        warp.products.carry(i[0], i[1]);
    };
  }
  if (s.groups[0] == 1)
    return [=](Warp &warp, const Instruction &i) {
      Integers whole{};
      for (size_t index = 0; index < pieces; ++index) {
        Integers values = warp.read(i[1 + index], piece);
        for (int lane = 0; lane < warpSize; ++lane)
          whole[lane] |= values[lane] << index * piece.bits;
      }
      warp.write(i[0], type, whole);
    };
  return [=](Warp &warp, const Instruction &i) {
    Integers rest = warp.read(i[pieces], type);
    for (size_t index = 0; index < pieces; ++index) {
      warp.write(i[index], piece, rest);
      for (uint64_t &value : rest)
        value >>= piece.bits;
    }
  };
}

uint64_t getLargest(Type type) { return lowBits(type.bits - type.isSigned()); }
int64_t getSmallest(Type type) {
  return type.isSigned() ? ~getLargest(type) : 0;
}

/// `value` is whole, or not finite.
uint64_t toInteger(double value, Type from, Type to) {
  if (std::isnan(value))
    return from.bits == 64 || to.bits == 64 ? uint64_t(1) << (to.bits - 1) : 0;
  if (value >= double(getLargest(to)))
    return getLargest(to);
  if (value <= double(getSmallest(to)))
    return getSmallest(to);
  return value < 0 ? uint64_t(int64_t(value)) : uint64_t(value);
}

Action decodeCast(Statement &s) {
  Type to = s.takeType(), from = s.takeType();
  s.expectOperands(1 + to.parts);
  Rounding rounding = s.takeRounding();
  static constexpr double (*toWhole[])(double) = {std::nearbyint, std::trunc,
                                                  std::floor, std::ceil};
  std::optional<size_t> whole = s.takeOneOf({"rni", "rzi", "rmi", "rpi"});
  if (!from.isReal() && !to.isReal())
    return [=](Warp &warp, const Instruction &i) {
      warp.write(i[0], to, warp.read(i[1], from));
    };

  // .ftz concerns only f32.
  bool flushInput = rounding.flush && from.bits == 32;
  rounding.flush &= to.bits == 32;
  auto convert = [=](const Integers &input) {
    Reals values;
    if (from.isReal())
      values = toReals(input, from, flushInput);
    else
      std::ranges::transform(input, values.begin(), [&](uint64_t value) {
        return from.isSigned() ? double(int64_t(value)) : double(value);
      });
    if (whole)
      for (double &value : values)
        value = toWhole[*whole](value);
    if (to.isReal())
      return toBits(values, to, rounding);
    Integers results;
    std::ranges::transform(values, results.begin(), [&](double value) {
      return toInteger(value, from, to);
    });
    return results;
  };
  return [=](Warp &warp, const Instruction &i) {
    Integers first = convert(warp.read(i[1], from));
    if (to.parts == 2)
      warp.write(i[0], to, convert(warp.read(i[2], from)), 0);
    warp.write(i[0], to, first, to.parts - 1);
  };
}

/// A comparison is the set of the orders for which it holds.
enum Order { Less = 1, Equal = 2, Greater = 4, Unordered = 8 };

unsigned takeOrders(Statement &s) {
  if (std::optional<size_t> order = s.takeOneOf({"lo", "ls", "hi", "hs"}))
    return std::array<unsigned, 4>{Less, Less | Equal, Greater,
                                   Greater | Equal}[*order];
  return 1 + s.require({"lt", "eq", "le", "gt", "ne", "ge", "num", "nan", "ltu",
                        "equ", "leu", "gtu", "neu", "geu"});
}

template <typename T>
inline Mask compareLanes(const Lanes<T> &a, const Lanes<T> &b,
                         unsigned orders) {
  Mask less = 0, equal = 0, greater = 0;
  for (int lane = 0; lane < warpSize; ++lane) {
    less |= Mask(a[lane] < b[lane]) << lane;
    equal |= Mask(a[lane] == b[lane]) << lane;
    greater |= Mask(a[lane] > b[lane]) << lane;
  }
  auto keep = [&](Order order, Mask lanes) {
    return orders & order ? lanes : 0;
  };
  return keep(Less, less) | keep(Equal, equal) | keep(Greater, greater) |
         keep(Unordered, ~(less | equal | greater));
}

ATTN_SIM_VECTORIZED Mask compare(const Integers &a, const Integers &b,
                                 Type type, bool flush, unsigned orders) {
  if (type.isReal())
    return compareLanes(toReals(a, type, flush), toReals(b, type, flush),
                        orders);
  if (type.isSigned())
    return compareLanes(std::bit_cast<Lanes<int64_t>>(a),
                        std::bit_cast<Lanes<int64_t>>(b), orders);
  return compareLanes(a, b, orders);
}

/// There is a predicate for each part of a packed pair.
Action decodeComparison(Statement &s) {
  Type type = s.takeType();
  unsigned orders = takeOrders(s);
  s.expectOperands(type.parts + 2);
  return [=, flush = s.take("ftz")](Warp &warp, const Instruction &i) {
    for (int part = 0; part < type.parts; ++part)
      warp.writePredicate(i[part],
                          compare(warp.read(i[type.parts], type, part),
                                  warp.read(i[type.parts + 1], type, part),
                                  type, flush, orders));
  };
}

} // namespace

Action decodeConversion(Statement &statement) {
  std::string_view op = statement.opcode;
  if (op == "mov")
    return decodeMove(statement);
  if (op == "cvt")
    return decodeCast(statement);
  if (op == "setp")
    return decodeComparison(statement);
  return nullptr;
}

} // namespace attn::sim
