// Integer, bit and predicate arithmetic, done in 64 bits whatever the type.
#include "Simulator/Statement.h"
#include "Simulator/Warp.h"

#include <algorithm>

namespace attn::sim {
namespace {

using Word = uint64_t;

template <typename Function, typename... Types>
Action map(Statement &statement, Function function, Type result,
           Types... inputs) {
  statement.expectOperands(1 + sizeof...(inputs));
  return [=](Warp &warp, const Instruction &instruction) {
    for (int part = 0; part < result.parts; ++part) {
      size_t next = 0;
      const Integers operands[] = {
          warp.read(instruction[++next], inputs, part)...};
      Integers values;
      [&]<size_t... I>(std::index_sequence<I...>) {
        for (int lane = 0; lane < warpSize; ++lane)
          values[lane] = function(operands[I][lane]...);
      }(std::index_sequence_for<Types...>());
      warp.write(instruction[0], result, values, part);
    }
  };
}

Word multiplyHigh(Word a, Word b, Type type) {
  if (type.bits < 64)
    return a * b >> type.bits;
  if (type.isSigned())
    return __int128_t(int64_t(a)) * int64_t(b) >> 64;
  return __uint128_t(a) * b >> 64;
}

/// PTX leaves the result of dividing by zero open, and does not trap.
Word divide(Word a, Word b, Type type) {
  if (b == 0)
    return ~Word(0);
  if (!type.isSigned())
    return a / b;
  return int64_t(b) == -1 ? -a : int64_t(a) / int64_t(b);
}

Word shiftRight(Word value, Word count, Type type) {
  if (type.isSigned())
    return int64_t(value) >> std::min<Word>(count, 63);
  return count < 64 ? value >> count : 0;
}

Word extractField(Word value, Word start, Word length, Type type) {
  if (length == 0)
    return 0;
  Word field = shiftRight(value, start, type) & lowBits(length);
  Word sign = type.isSigned() && length < 64 ? Word(1) << (length - 1) : 0;
  return (field ^ sign) - sign;
}

Word insertField(Word field, Word into, Word start, Word length) {
  if (start >= 64)
    return into;
  Word mask = lowBits(length) << start;
  return (into & ~mask) | (field << start & mask);
}

Word permuteBytes(Word low, Word high, Word selectors) {
  Word bytes = high << 32 | low, result = 0;
  for (int i = 0; i < 4; ++i, selectors >>= 4) {
    Word byte = bytes >> 8 * (selectors & 7) & 0xFF;
    result |= (selectors & 8 ? (byte >> 7) * 0xFF : byte) << 8 * i;
  }
  return result;
}

Word reverseBits(Word value, int bits) {
  Word result = 0;
  for (int bit = 0; bit < bits; ++bit)
    result = result << 1 | (value >> bit & 1);
  return result;
}

Action decodeProduct(Statement &s, Type type) {
  enum { Low, High, Wide };
  size_t half = s.require({"lo", "hi", "wide"});
  Type result = half == Wide ? type.getDoubled() : type;
  auto multiply = [=](Word a, Word b) {
    return half == High ? multiplyHigh(a, b, type) : a * b;
  };
  if (s.opcode == "mul")
    return map(s, multiply, result, type, type);
  return map(
      s, [=](Word a, Word b, Word c) { return multiply(a, b) + c; }, result,
      type, type, result);
}

/// The steps of a sum or difference that is wider than a register.
Action decodeCarrying(Statement &s, Type type, bool setsCarry) {
  s.expectOperands(3);
  bool subtracts = s.opcode.starts_with("sub"),
       takesCarry = s.opcode.ends_with('c');
  return [=](Warp &warp, const Instruction &i) {
    Integers values = warp.read(i[1], type), others = warp.read(i[2], type);
    warp.forActive([&](int lane) {
      __uint128_t change =
          __uint128_t(others[lane]) + (takesCarry && warp.carries[lane]);
      __uint128_t result = values[lane] + (subtracts ? -change : change);
      values[lane] = result;
      if (setsCarry)
        warp.carries[lane] = result >> type.bits;
    });
    warp.write(i[0], type, values);
  };
}

Action decodeArithmetic(Statement &s, Type type) {
  auto unary = [&](auto function) { return map(s, function, type, type); };
  auto binary = [&](auto function) {
    return map(s, function, type, type, type);
  };
  std::string_view op = s.opcode;
  if (op == "addc" || op == "subc")
    return decodeCarrying(s, type.getStorage(), s.take("cc"));
  if ((op == "add" || op == "sub") && s.take("cc"))
    return decodeCarrying(s, type.getStorage(), true);
  if (op == "add")
    return binary(std::plus<>());
  if (op == "sub")
    return binary(std::minus<>());
  if (op == "mul" || op == "mad")
    return decodeProduct(s, type);
  if (op == "div")
    return binary([=](Word a, Word b) { return divide(a, b, type); });
  if (op == "rem")
    return binary([=](Word a, Word b) { return a - divide(a, b, type) * b; });
  if (op == "neg")
    return unary(std::negate<>());
  if (op == "abs")
    return unary([](Word a) { return int64_t(a) < 0 ? -a : a; });
  if (op == "min" || op == "max") {
    Word flip = (Word(type.isSigned()) << 63) ^ -Word(op == "max");
    return binary([=, relu = s.take("relu")](Word a, Word b) {
      Word chosen = (a ^ flip) < (b ^ flip) ? a : b;
      return relu && int64_t(chosen) < 0 ? 0 : chosen;
    });
  }
  if (op == "and")
    return binary(std::bit_and<>());
  if (op == "or")
    return binary(std::bit_or<>());
  if (op == "xor")
    return binary(std::bit_xor<>());
  if (op == "not")
    return unary(std::bit_not<>());
  if (op == "selp")
    return map(
        s, [](Word a, Word b, Word c) { return b ^ ((a ^ b) & -c); },
        type.getStorage(), type.getStorage(), type.getStorage(), pred);
  return nullptr;
}

Action decodeBits(Statement &s, Type type) {
  std::string_view op = s.opcode;
  constexpr Type u8{Type::Unsigned, 8};
  if (op == "shl")
    return map(
        s, [](Word a, Word count) { return count < 64 ? a << count : 0; }, type,
        type, u32);
  if (op == "shr")
    return map(
        s, [=](Word a, Word count) { return shiftRight(a, count, type); }, type,
        type, u32);
  if (op == "shf") {
    bool left = s.require({"r", "l"}), clamp = s.require({"wrap", "clamp"});
    auto funnel = [=](Word low, Word high, Word count) {
      count = clamp ? std::min<Word>(count, 32) : count % 32;
      return (high << 32 | low) >> (left ? 32 - count : count);
    };
    return map(s, funnel, u32, u32, u32, u32);
  }
  if (op == "popc")
    return map(s, [](Word a) { return std::popcount(a); }, u32, type);
  if (op == "clz")
    return map(
        s, [=](Word a) { return type.bits - std::bit_width(a); }, u32, type);
  if (op == "brev")
    return map(
        s, [=](Word a) { return reverseBits(a, type.bits); }, type, type);
  if (op == "bfe") {
    auto extract = [=](Word a, Word start, Word length) {
      return extractField(a, start, length, type);
    };
    return map(s, extract, type, type, u8, u8);
  }
  if (op == "bfi")
    return map(s, insertField, type, type, type, u8, u8);
  if (op == "prmt")
    return map(
        s, [](Word a, Word b, Word c) { return permuteBytes(a, b, c); }, u32,
        u32, u32, u32);
  return nullptr;
}

} // namespace

Action decodeInteger(Statement &statement) {
  Type type = statement.takeType();
  if (type.isReal() && statement.opcode != "selp")
    return nullptr;
  Action action = decodeArithmetic(statement, type);
  return action ? action : decodeBits(statement, type);
}

} // namespace attn::sim
