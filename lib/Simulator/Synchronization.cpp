// How the warps of a block wait for each other.
#include "Simulator/Block.h"
#include "Simulator/Fault.h"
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
  barrier = {
      .round = barrier.round + 1, .votes = {}, .lastVotes = barrier.votes};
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
  enum { Arrive, Sync, Reduce };
  enum { Count, And, Or };
  s.ignore({"cta", "aligned"});
  size_t kind = s.require({"arrive", "sync", "red"});
  if (s.take("warp")) {
    s.joinMembers();
    return doNothing;
  }
  s.joinWarp();
  size_t reduction = kind == Reduce ? s.require({"popc", "and", "or"}) : 0;
  s.ignore({"u32", "pred"});
  size_t first = kind == Reduce;
  bool counted = s.size() > 2 * first + 1;
  s.expectOperands(2 * first + 1 + counted);

  return [=](Warp &warp, const Instruction &i) {
    auto get = [&](size_t operand) {
      return warp.getRow(i[operand])[firstLane(warp.active)];
    };
    Block &block = warp.block;
    uint32_t id = get(first);
    if (id >= block.barriers.size())
      throw Fault("names barrier {}, but a block has 16", id);
    if (warp.active != warp.getAlive())
      throw Fault("only lanes {:#x} execute a barrier", warp.active);
    NamedBarrier &barrier = block.barriers[id];
    if (kind == Arrive)
      return arrive(warp, barrier, counted ? get(1) : 0);
    if (!warp.barrierRound) {
      warp.barrierRound = barrier.round;
      if (kind == Reduce) {
        Mask yes = warp.test(i.operands.back());
        barrier.votes.yes += std::popcount(warp.active & yes);
        barrier.votes.no += std::popcount(warp.active & ~yes);
      }
      arrive(warp, barrier, counted ? get(first + 1) : 0);
    } else if (barrier.round == warp.barrierRound) {
      // The warps that were missing may have exited.
      endRoundIfFull(block, barrier);
    }
    if (barrier.round == warp.barrierRound)
      return warp.retry(fmt::format("barrier {}, which has {} of {} threads,",
                                    id, barrier.arrived,
                                    countExpected(block, barrier)));
    warp.barrierRound.reset();
    if (kind == Reduce) {
      auto [yes, no] = barrier.lastVotes;
      Integers results;
      results.fill(reduction == Count ? yes : reduction == And ? !no : yes > 0);
      warp.write(i[0], u32, results);
    }
  };
}

/// Calls `visit` with each active lane's mbarrier address and the operand after
/// it, or 1, and writes what it returns to the result, if there is one.
template <typename Visit>
Action forMBarriers(Statement &s, Visit visit) {
  size_t results = s.instruction.results;
  if (s.size() <= results)
    s.reject();
  bool hasValue = s.size() > results + 1;
  return [=](Warp &warp, const Instruction &i) {
    Integers addresses = warp.readAddresses(i[results], Space::Shared);
    Integers values{};
    warp.forActive([&](int lane) {
      values[lane] = visit(warp, i, uint32_t(addresses[lane]),
                           hasValue ? warp.getRow(i[results + 1])[lane] : 1);
    });
    if (results)
      warp.write(i[0], u64, values);
  };
}

/// The state that an arrival returns is its phase, so it serves as a parity.
Action decodeWait(Statement &s) {
  s.take("parity");
  if (s.size() < 3)
    s.reject();
  Action test = forMBarriers(s, [](Warp &warp, const Instruction &,
                                   uint32_t address, uint32_t parity) {
    Block &block = warp.block;
    return block.getMBarrier(address).testParity(parity, block.shared);
  });
  return [test](Warp &warp, const Instruction &i) {
    test(warp, i);
    Mask failed = warp.active & ~warp.test(i[0]);
    if (!failed)
      return;
    uint32_t address = warp.read(i[1], u32)[firstLane(failed)];
    warp.yield(failed, fmt::format("the mbarrier at {}, which {},", address,
                                   warp.block.getMBarrier(address).describe()));
  };
}

int initialize(Warp &warp, const Instruction &i, uint32_t address,
               uint32_t count) {
  Block &block = warp.block;
  checkAlignment(address, 8);
  if (count == 0 || count >> 20)
    throw Fault("an mbarrier cannot count {} arrivals", count);
  if (!block.mbarriers.contains(address))
    block.shared.claim({address, 8}, i);
  block.mbarriers.insert_or_assign(address, MBarrierState(count));
  return 0;
}

int invalidate(Warp &warp, const Instruction &, uint32_t address, uint32_t) {
  warp.block.getMBarrier(address);
  warp.block.mbarriers.erase(address);
  warp.block.shared.unclaim({address, 8});
  return 0;
}

Action decodeMBarrier(Statement &s) {
  s.takeSpace();
  s.ignoreOrdering();
  s.require({"b64"});
  if (s.takeOneOf({"try_wait", "test_wait"}))
    return decodeWait(s);
  if (s.take("init"))
    return forMBarriers(s, initialize);
  if (s.take("inval"))
    return forMBarriers(s, invalidate);

  std::optional<size_t> drops = s.takeOneOf({"arrive", "arrive_drop"});
  int64_t sign = s.take("expect_tx") ? 1 : s.take("complete_tx") ? -1 : 0;
  s.take("noComplete");
  if (!drops && !sign)
    s.reject();
  return forMBarriers(
      s, [=](Warp &warp, const Instruction &, uint32_t address, int64_t value) {
        MBarrierState &mbarrier = warp.block.getMBarrier(address);
        int64_t phase = mbarrier.getPhase();
        if (sign)
          mbarrier.expectBytes(sign * value);
        if (drops)
          mbarrier.arrive(sign ? 1 : value, *drops);
        warp.block.noteProgress();
        return phase;
      });
}

/// Memory is sequentially consistent here, so only one kind of fence matters.
Action decodeFence(Statement &s) {
  s.ignoreOrdering();
  s.ignore({"gl", "mbarrier_init", "tensormap::generic"});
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
