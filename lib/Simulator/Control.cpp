// Branches, and what the lanes of a warp exchange.
#include "Simulator/Block.h"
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
  bool isButterfly = s.require({"idx", "bfly"});
  s.expectOperands(5);
  // Other bounds would divide the warp into segments.
  if (s.getImmediate(3) != warpSize - 1)
    s.reject();
  return [=](Warp &warp, const Instruction &i) {
    Integers values = warp.read(i[1], u32), shuffled{};
    warp.forActive([&](int lane) {
      int step = warp.getRow(i[2])[lane] % warpSize;
      int source = isButterfly ? lane ^ step : step;
      // The value of an absent lane is undefined, so make it NaN.
      shuffled[lane] = warp.active >> source & 1 ? values[source] : ~0u;
    });
    warp.write(i[0], u32, shuffled);
  };
}

Action decodeVote(Statement &s) {
  s.require({"ballot"});
  s.expectOperands(3);
  return [](Warp &warp, const Instruction &i) {
    Mask votes = warp.test(i[1]) & warp.active;
    Integers ballots = warp.read(*i.members, u32);
    for (uint64_t &members : ballots)
      members &= votes;
    warp.write(i[0], u32, ballots);
  };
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
  if (op == "shfl" || op == "vote") {
    s.require({"sync"});
    s.require({"b32"});
    s.joinMembers();
    return op == "shfl" ? decodeShuffle(s) : decodeVote(s);
  }
  if (op == "griddepcontrol") {
    s.require({"wait", "launch_dependents"});
    return doNothing;
  }
  return nullptr;
}

} // namespace attn::sim
