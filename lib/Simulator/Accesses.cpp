// Loads, stores and atomics.
#include "Simulator/Block.h"
#include "Simulator/Statement.h"

#include <cstring>

namespace attn::sim {
namespace {

/// What the access modifiers say.
struct AccessShape {
  explicit AccessShape(Statement &s)
      : space(s.takeSpace()), type(s.takeType()) {
    if (std::optional<size_t> vector = s.takeOneOf({"v2", "v4"}))
      length = 2 << *vector;
    s.ignoreOrdering();
    s.take("nc");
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
  size_t length = 1;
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

/// Lanes take turns. LLVM turns the addition of a NaN into an exchange.
Action decodeAtomic(Statement &s) {
  enum { Add, Max, Exchange };
  size_t kind = s.require({"add", "max", "exch"});
  AccessShape shape(s);
  Type type = shape.type;
  size_t results = s.opcode == "atom";
  s.expectOperands(results + 2);
  if (shape.length > 1 || type.parts > 1 ||
      (kind != Add && type.kind != Type::Unsigned))
    s.reject();
  bool flush = !s.take("noftz") && shape.space != Space::Shared;
  auto update = [=](uint64_t old, uint64_t value) {
    if (kind != Add)
      return kind == Max ? std::max(old, value) : value;
    if (!type.isReal())
      return old + value;
    Reals terms = toReals({old, value}, type, flush);
    return toBits({terms[0] + terms[1]}, type, {.flush = flush})[0];
  };
  return [=](Warp &warp, const Instruction &i) {
    Lanes<char *> places = shape.locate(warp, i[results], Access::Write);
    Integers values = warp.read(i[results + 1], shape.raw), old{};
    warp.forActive([&](int lane) {
      old[lane] = shape.load(places, 0, 1u << lane)[lane];
      values[lane] = update(old[lane], values[lane]);
      shape.store(places, 0, 1u << lane, values);
    });
    if (results)
      warp.write(i[0], shape.raw, old);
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
  if (op == "ld")
    return decodeLoad(s);
  if (op == "st")
    return decodeStore(s);
  if (op == "atom" || op == "red")
    return decodeAtomic(s);
  if (op == "cvta")
    return decodeAddressCast(s);
  return nullptr;
}

} // namespace attn::sim
