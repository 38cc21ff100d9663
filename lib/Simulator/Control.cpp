// Branches, and what the lanes of a warp exchange.
#include "Simulator/Block.h"
#include "Simulator/Fault.h"
#include "Simulator/Statement.h"

namespace attn::sim {
namespace {

Action decodeBranch(Statement &s) {
  s.ignore({"uni", "idx"});
  s.expectOperands(s.opcode == "brx");
  if (s.targets.empty())
    s.reject();
  if (s.opcode == "bra")
    return [target = s.targets[0]](Warp &warp, const Instruction &) {
      warp.jump(target);
    };
  return [targets = s.targets](Warp &warp, const Instruction &i) {
    warp.forActive([&](int lane) {
      uint32_t index = warp.getRow(i[0])[lane];
      if (index >= targets.size())
        throw Fault("jumps to entry {} of a table of {}", index,
                    targets.size());
      warp.divert(1u << lane, targets[index]);
    });
  };
}

Action decodeShuffle(Statement &s) {
  enum { Up, Down, Butterfly, Index };
  size_t mode = s.require({"up", "down", "bfly", "idx"});
  size_t results = s.instruction.results;
  s.expectOperands(results + 4);
  return [=](Warp &warp, const Instruction &i) {
    Integers values = warp.read(i[results], u32), shuffled{};
    Mask inRange = 0;
    warp.forActive([&](int lane) {
      int step = warp.getRow(i[results + 1])[lane] % warpSize;
      uint32_t bounds = warp.getRow(i[results + 2])[lane];
      int segment = bounds >> 8 & 31, first = lane & segment;
      int limit = first | (bounds & 31 & ~segment);
      int source = mode == Up          ? lane - step
                   : mode == Down      ? lane + step
                   : mode == Butterfly ? lane ^ step
                                       : first | (step & ~segment);
      if (mode == Up ? source >= limit : source <= limit)
        inRange |= 1u << lane;
      else
        source = lane;
      // The value of an absent lane is undefined, so make it NaN.
      shuffled[lane] = warp.active >> source & 1 ? values[source] : ~0u;
    });
    warp.write(i[0], u32, shuffled);
    if (results == 2)
      warp.writePredicate(i[1], inRange);
  };
}

/// Gives each lane `function` of the set of the members that are present.
template <typename Function>
void writeForMembers(Warp &warp, const Instruction &i, Function function) {
  Integers results{};
  warp.forActive([&](int lane) {
    results[lane] = function(warp.getRow(*i.members)[lane] & warp.active);
  });
  warp.write(i[0], u32, results);
}

Action decodeVote(Statement &s) {
  enum { All, Any, Uniform, Ballot };
  s.expectOperands(3);
  return [mode = s.require({"all", "any", "uni", "ballot"})](
             Warp &warp, const Instruction &i) {
    Mask votes = warp.test(i[1]);
    writeForMembers(warp, i, [&](Mask members) -> Mask {
      Mask yes = votes & members;
      if (mode == Ballot)
        return yes;
      return mode == Any ? yes != 0
                         : yes == members || (mode == Uniform && !yes);
    });
  };
}

Action decodeReduction(Statement &s, Type type) {
  static constexpr int64_t (*functions[])(int64_t, int64_t) = {
      [](int64_t a, int64_t b) { return a + b; },
      [](int64_t a, int64_t b) { return std::min(a, b); },
      [](int64_t a, int64_t b) { return std::max(a, b); },
      [](int64_t a, int64_t b) { return a & b; },
      [](int64_t a, int64_t b) { return a | b; },
      [](int64_t a, int64_t b) { return a ^ b; }};
  auto combine =
      functions[s.require({"add", "min", "max", "and", "or", "xor"})];
  s.expectOperands(3);
  if (type.isReal())
    s.reject();
  return [=](Warp &warp, const Instruction &i) {
    Integers values = warp.read(i[1], type);
    writeForMembers(warp, i, [&](Mask members) {
      int64_t result = values[firstLane(members)];
      forLanes(members & (members - 1),
               [&](int lane) { result = combine(result, values[lane]); });
      return result;
    });
  };
}

void elect(Warp &warp, const Instruction &i) {
  Mask leaders = 0;
  writeForMembers(warp, i, [&](Mask members) {
    leaders |= members & -members;
    return firstLane(members);
  });
  warp.writePredicate(i[1], leaders);
}

Action decodeExchange(Statement &s) {
  s.require({"sync"});
  s.joinMembers();
  if (s.opcode == "elect") {
    s.expectOperands(3);
    return elect;
  }
  Type type = s.takeType();
  return s.opcode == "shfl"   ? decodeShuffle(s)
         : s.opcode == "vote" ? decodeVote(s)
                              : decodeReduction(s, type);
}

} // namespace

Action decodeControl(Statement &s) {
  std::string_view op = s.opcode;
  if (op == "bra" || op == "brx")
    return decodeBranch(s);
  if (op == "ret" || op == "exit") {
    s.take("uni");
    return [](Warp &warp, const Instruction &) { warp.exit(); };
  }
  if (op == "trap")
    return [](Warp &, const Instruction &) { throw Fault("traps"); };
  if (op == "shfl" || op == "vote" || op == "redux" || op == "elect")
    return decodeExchange(s);
  if (op == "activemask") {
    s.expectOperands(1);
    return [type = s.takeType()](Warp &warp, const Instruction &i) {
      Integers masks;
      masks.fill(warp.active);
      warp.write(i[0], type, masks);
    };
  }
  if (op == "nanosleep" || op == "griddepcontrol") {
    s.require({"u32", "wait", "launch_dependents"});
    return doNothing;
  }
  return nullptr;
}

} // namespace attn::sim
