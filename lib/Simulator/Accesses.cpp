// Loads, stores and atomics.
#include "Simulator/Block.h"
#include "Simulator/Statement.h"

#include <cstring>

namespace attn::sim {
namespace {

constexpr size_t longestVector = 4;

/// What the access modifiers say.
struct AccessShape {
  explicit AccessShape(Statement &s)
      : space(s.takeSpace()), length(s.takeVectorLength()), type(s.takeType()) {
    s.ignoreOrdering();
    s.ignoreCaching();
    raw = type.isReal() ? type.getStorage() : type;
  }

  /// The memory of each active lane.
  Lanes<char *> locate(Warp &warp, const PTXOperand &operand,
                       Access access) const {
    Integers addresses = warp.readAddresses(operand, space);
    uint64_t bytes = length * type.getBytes();
    Lanes<char *> places;
    warp.forActive([&](int lane) {
      checkAlignment(addresses[lane], bytes);
      places[lane] = warp.locate(space, addresses[lane], bytes, access, lane);
    });
    return places;
  }

  /// Calls `visit` with a value of the unsigned type as wide as an element.
  template <typename Visit>
  void withElement(Visit visit) const {
    switch (type.getBytes()) {
    case 1:
      return visit(uint8_t());
    case 2:
      return visit(uint16_t());
    case 4:
      return visit(uint32_t());
    default:
      return visit(uint64_t());
    }
  }

  Integers load(const Lanes<char *> &places, size_t index, Mask lanes) const {
    Integers values{};
    withElement([&](auto element) {
      forLanes(lanes, [&](int lane) {
        std::memcpy(&element, places[lane] + index * sizeof element,
                    sizeof element);
        values[lane] = element;
      });
    });
    return values;
  }

  void store(const Lanes<char *> &places, size_t index, Mask lanes,
             const Integers &values) const {
    withElement([&](auto element) {
      forLanes(lanes, [&](int lane) {
        element = values[lane];
        std::memcpy(places[lane] + index * sizeof element, &element,
                    sizeof element);
      });
    });
  }

  Space space;
  size_t length;
  /// `raw` moves the same bits.
  Type type, raw;
};

Action decodeLoad(Statement &s) {
  AccessShape shape(s);
  s.expectOperands(shape.length + 1);
  return [=](Warp &warp, const Instruction &i) {
    Lanes<char *> places = shape.locate(warp, i[shape.length], Access::Read);
    for (size_t index = 0; index < shape.length; ++index)
      warp.write(i[index], shape.raw, shape.load(places, index, warp.active));
  };
}

Action decodeStore(Statement &s) {
  AccessShape shape(s);
  s.expectOperands(shape.length + 1);
  return [=](Warp &warp, const Instruction &i) {
    Lanes<char *> places = shape.locate(warp, i[0], Access::Write);
    for (size_t index = 0; index < shape.length; ++index)
      shape.store(places, index, warp.active,
                  warp.read(i[1 + index], shape.raw));
  };
}

enum class Atomic { Add, Min, Max, And, Or, Xor, Exchange, Swap, Up, Down };

uint64_t addReals(uint64_t a, uint64_t b, Type type, bool flush) {
  uint64_t sum = 0;
  for (int shift = 0; shift < type.parts * type.bits; shift += type.bits) {
    Reals terms = toReals({a >> shift, b >> shift}, type, flush);
    sum |= toBits({terms[0] + terms[1]}, type, {.flush = flush})[0] << shift;
  }
  return sum;
}

uint64_t update(Atomic kind, Type type, uint64_t old, uint64_t value,
                uint64_t replacement) {
  uint64_t sign = uint64_t(type.isSigned()) << (type.bits - 1);
  switch (kind) {
  case Atomic::Add:
    return old + value;
  case Atomic::Min:
  case Atomic::Max:
    return ((old ^ sign) < (value ^ sign)) == (kind == Atomic::Min) ? old
                                                                    : value;
  case Atomic::And:
    return old & value;
  case Atomic::Or:
    return old | value;
  case Atomic::Xor:
    return old ^ value;
  case Atomic::Swap:
    return old == value ? replacement : old;
  case Atomic::Up:
    return old >= value ? 0 : old + 1;
  case Atomic::Down:
    return old == 0 || old > value ? value : old - 1;
  case Atomic::Exchange:
    break;
  }
  return value;
}

Action decodeAtomic(Statement &s) {
  auto kind = Atomic(s.require(
      {"add", "min", "max", "and", "or", "xor", "exch", "cas", "inc", "dec"}));
  AccessShape shape(s);
  bool flush = !s.take("noftz") && shape.space != Space::Shared;
  size_t results = s.opcode == "atom" ? shape.length : 0;
  s.expectOperands(results + 1 + shape.length + (kind == Atomic::Swap));
  if (shape.type.isReal() && kind != Atomic::Add)
    s.reject();
  return [=](Warp &warp, const Instruction &i) {
    Type type = shape.type, storage = type.getStorage();
    Lanes<char *> places = shape.locate(warp, i[results], Access::Write);
    Integers replacements = warp.read(i.operands.back(), storage);
    std::array<Integers, longestVector> old{};
    for (size_t index = 0; index < shape.length; ++index) {
      Integers values = warp.read(i[results + 1 + index], storage);
      warp.forActive([&](int lane) {
        uint64_t before = shape.load(places, index, 1u << lane)[lane];
        old[index][lane] = before;
        values[lane] =
            type.isReal()
                ? addReals(before, values[lane], type, flush)
                : update(kind, type, before, values[lane], replacements[lane]);
        shape.store(places, index, 1u << lane, values);
      });
    }
    for (size_t index = 0; index < results; ++index)
      warp.write(i[index], storage, old[index]);
  };
}

Action decodeAddressCast(Statement &s) {
  s.expectOperands(2);
  uint64_t window = getWindow(s.takeSpace());
  uint64_t change = s.take("to") ? -window : window;
  return [change, type = s.takeType()](Warp &warp, const Instruction &i) {
    Integers addresses = warp.read(i[1], type);
    for (uint64_t &address : addresses)
      address += change;
    warp.write(i[0], type, addresses);
  };
}

} // namespace

Action decodeAccess(Statement &s) {
  std::string_view op = s.opcode;
  if (op == "ld" || op == "ldu")
    return decodeLoad(s);
  if (op == "st")
    return decodeStore(s);
  if (op == "atom" || op == "red")
    return decodeAtomic(s);
  if (op == "cvta")
    return decodeAddressCast(s);
  if (op == "prefetch" || op == "prefetchu") {
    s.takeSpace();
    s.ignoreCaching();
    s.take("tensormap");
    return doNothing;
  }
  if (op == "createpolicy") {
    s.ignoreCaching();
    s.ignore({"fractional", "b64"});
    return doNothing;
  }
  return nullptr;
}

} // namespace attn::sim
