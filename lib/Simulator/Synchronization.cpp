// How the warps of a block wait for each other.
#include "Simulator/Block.h"
#include "Simulator/Statement.h"

#include <algorithm>

namespace attn::sim {
namespace {

int64_t countExpected(const Block &block, const NamedBarrier &barrier) {
  if (barrier.expected)
    return barrier.expected;
  return warpSize * std::ranges::count(block.warps, false, &Warp::isDone);
}

void endRoundIfFull(Block &block, NamedBarrier &barrier) {
  if (barrier.arrived < countExpected(block, barrier))
    return;
  barrier = {.round = barrier.round + 1};
  block.noteProgress();
}

void arrive(Warp &warp, NamedBarrier &barrier, int64_t expected) {
  if (expected % warpSize)
    throw Fault("counts {} threads, which are not whole warps", expected);
  int64_t everyone = warpSize * std::ssize(warp.block.warps);
  auto orEveryone = [&](int64_t count) { return count ? count : everyone; };
  if (barrier.arrived && orEveryone(barrier.expected) != orEveryone(expected))
    throw Fault("counts {} threads at a barrier where others counted {}",
                orEveryone(expected), orEveryone(barrier.expected));
  barrier.expected = expected;
  barrier.arrived += warpSize;
  warp.block.noteProgress();
  endRoundIfFull(warp.block, barrier);
}

Action decodeBarrier(Statement &s) {
  s.ignore({"cta", "aligned"});
  bool waits = s.require({"arrive", "sync"});
  if (s.take("warp")) {
    s.joinMembers();
    return doNothing;
  }
  s.joinWarp();
  bool counted = s.size() > 1;
  s.expectOperands(1 + counted);

  return [=](Warp &warp, const Instruction &i) {
    auto get = [&](size_t operand) {
      return warp.getRow(i[operand])[firstLane(warp.active)];
    };
    Block &block = warp.block;
    uint32_t id = get(0);
    if (id >= block.barriers.size())
      throw Fault("names barrier {}, but a block has 16", id);
    if (warp.active != warp.getAlive())
      throw Fault("only lanes {:#x} execute a barrier", warp.active);
    NamedBarrier &barrier = block.barriers[id];
    if (!waits)
      return arrive(warp, barrier, counted ? get(1) : 0);
    if (!warp.barrierRound) {
      warp.barrierRound = barrier.round;
      arrive(warp, barrier, counted ? get(1) : 0);
    } else if (barrier.round == warp.barrierRound) {
      // The warps that were missing may have exited.
      endRoundIfFull(block, barrier);
    }
    if (barrier.round == warp.barrierRound)
      return warp.retry(fmt::format("barrier {}, which has {} of {} threads,",
                                    id, barrier.arrived,
                                    countExpected(block, barrier)));
    warp.barrierRound.reset();
  };
}

Action decodeWait(Statement &s) {
  s.require({"parity"});
  if (s.size() < 3)
    s.reject();
  return [](Warp &warp, const Instruction &i) {
    Block &block = warp.block;
    Integers addresses = warp.readAddresses(i[1], Space::Shared);
    Mask failed = 0;
    warp.forActive([&](int lane) {
      MBarrierState &mbarrier = block.getMBarrier(addresses[lane]);
      if (!mbarrier.testParity(warp.getRow(i[2])[lane], block.shared))
        failed |= 1u << lane;
    });
    warp.writePredicate(i[0], ~failed);
    if (!failed)
      return;
    uint32_t address = addresses[firstLane(failed)];
    warp.yield(failed, fmt::format("the mbarrier at {}, which {},", address,
                                   block.getMBarrier(address).describe()));
  };
}

void initialize(Block &block, const Instruction &i, uint32_t address,
                uint32_t count) {
  checkAlignment(address, 8);
  if (count == 0 || count >> 20)
    throw Fault("an mbarrier cannot count {} arrivals", count);
  if (!block.mbarriers.contains(address))
    block.shared.claim({address, 8}, i);
  block.mbarriers.insert_or_assign(address, MBarrierState(count));
}

/// An arrival's result stays unset, since waits go by parity alone.
Action decodeMBarrier(Statement &s) {
  s.takeSpace();
  s.ignoreOrdering();
  s.require({"b64"});
  if (s.take("try_wait"))
    return decodeWait(s);

  bool initializes = s.take("init"), arrives = s.take("arrive");
  int64_t sign = s.take("expect_tx") ? 1 : s.take("complete_tx") ? -1 : 0;
  size_t address = s.instruction.results;
  if (initializes == (arrives || sign) || s.size() <= address)
    s.reject();
  bool hasValue = s.size() > address + 1;
  return [=](Warp &warp, const Instruction &i) {
    Integers addresses = warp.readAddresses(i[address], Space::Shared);
    warp.forActive([&](int lane) {
      uint32_t value = hasValue ? warp.getRow(i[address + 1])[lane] : 1;
      if (initializes)
        return initialize(warp.block, i, addresses[lane], value);
      MBarrierState &mbarrier = warp.block.getMBarrier(addresses[lane]);
      if (sign)
        mbarrier.expectBytes(sign * value);
      if (arrives)
        mbarrier.arrive(sign ? 1 : value);
      warp.block.noteProgress();
    });
  };
}

/// Memory is sequentially consistent here, so only one kind of fence matters.
Action decodeFence(Statement &s) {
  s.ignoreOrdering();
  s.take("gl");
  bool global = s.takeSpace() == Space::Global;
  if (!s.take("proxy") || !s.take("async") || global)
    return doNothing;
  return [](Warp &warp, const Instruction &) {
    warp.block.shared.fenceProxy(warp.index);
  };
}

Action decodeRegisterLimit(Statement &s) {
  bool raises = s.require({"dec", "inc"});
  s.ignore({"sync", "aligned", "u32"});
  s.joinWarp();
  int64_t limit = s.getImmediate(0);
  if (limit < 24 || limit > 256 || limit % 8)
    s.reject();
  return [=](Warp &warp, const Instruction &) {
    int64_t &spare = warp.block.spareRegisters;
    int64_t change = limit - warp.registerLimit;
    if (raises ? change < 0 : change > 0)
      throw Fault("moves the wrong way from {} registers", warp.registerLimit);
    if (change > spare)
      return warp.retry(fmt::format(
          "{} more registers a thread, with {} spare,", change, spare));
    spare -= change;
    warp.registerLimit = limit;
    warp.block.noteProgress();
  };
}

} // namespace

Action decodeSynchronization(Statement &statement) {
  std::string_view op = statement.opcode;
  if (op == "bar" || op == "barrier")
    return decodeBarrier(statement);
  if (op == "mbarrier")
    return decodeMBarrier(statement);
  if (op == "fence" || op == "membar")
    return decodeFence(statement);
  if (op == "setmaxnreg")
    return decodeRegisterLimit(statement);
  return nullptr;
}

} // namespace attn::sim
