#include "Simulator/Block.h"

#include "Runtime/Fail.h"

#include <algorithm>
#include <numeric>

namespace attn::sim {
namespace {

/// Most turns last until the warp has to wait, so that it gets as far ahead of
/// the others as the barriers let it.
constexpr int64_t longTurn = 1 << 16, shortTurn = 1 << 10;
/// A warp that polls may just be looking, so it gets this many tries.
constexpr int64_t patience = 64;
constexpr int64_t endlessLoop = int64_t(1) << 28;
/// The most arrivals or bytes that an mbarrier can count.
constexpr int64_t mbarrierLimit = (1 << 20) - 1;

} // namespace

void Grid::run(int64_t multiprocessors) {
  std::vector<int64_t> waiting(launch.blocks);
  std::iota(waiting.begin(), waiting.end(), 0);
  std::ranges::shuffle(waiting, random);
  auto startNext = [&](Block &block) {
    if (waiting.empty())
      return false;
    block.start(waiting.back());
    waiting.pop_back();
    return true;
  };

  std::vector<std::unique_ptr<Block>> resident;
  while (!waiting.empty() && std::ssize(resident) < multiprocessors)
    startNext(*resident.emplace_back(std::make_unique<Block>(*this)));
  while (!resident.empty()) {
    auto chosen = resident.begin() + random() % resident.size();
    bool busy = true;
    for (int rounds = 1 + random() % 64; busy && rounds > 0; --rounds)
      busy = (*chosen)->runRound();
    if (!busy && !startNext(**chosen))
      resident.erase(chosen);
  }
}

int64_t Grid::getRegistersPerThread() const {
  auto get = [&](std::string_view directive, int64_t otherwise) {
    auto found = kernel.directives.find(directive);
    return found == kernel.directives.end() ? otherwise : found->second;
  };
  int64_t threads = get(".maxntid", get(".reqntid", launch.threads)) *
                    std::max<int64_t>(get(".minnctapersm", 1), 1);
  return std::min<int64_t>(
      {65536 / threads / 8 * 8, get(".maxnreg", 256), 256});
}

void MBarrierState::arrive(int64_t arrivals) {
  if (arrivals > pending)
    throw Fault("arrives {} times at an mbarrier that {}", arrivals,
                describe());
  pending -= arrivals;
  endPhaseIfDone();
}

void MBarrierState::expectBytes(int64_t change) {
  bytes += change;
  if (std::abs(bytes) > mbarrierLimit)
    throw Fault("overflows an mbarrier that {}", describe());
  endPhaseIfDone();
}

void MBarrierState::endPhaseIfDone() {
  if (pending || bytes)
    return;
  copies.commit();
  pending = count;
}

bool MBarrierState::testParity(uint64_t parity, SharedMemory &shared) {
  if (uint64_t(getPhase() % 2) == parity % 2)
    return false;
  copies.retire(getPhase(), [&](SharedRange range) { shared.unclaim(range); });
  if (bulkPhase < getPhase())
    bulkCopy = nullptr;
  return true;
}

std::string MBarrierState::describe() const {
  return fmt::format("is in phase {} and lacks {} of {} arrivals and {} bytes",
                     getPhase(), pending, count, bytes);
}

Block::Block(Grid &grid) : grid(grid) {
  for (int index = 0; index * warpSize < grid.launch.threads; ++index)
    warps.emplace_back(*this, index);
}

void Block::start(int64_t newNumber) {
  number = newNumber;
  idleRounds = instructionsSinceOutput = spareRegisters = 0;
  shared.reset(SharedMemory::start + grid.launch.sharedBytes);
  barriers = {};
  mbarriers.clear();
  for (Warp &warp : warps) {
    warp.reset();
    running.push_back(&warp);
  }
}

bool Block::runRound() {
  std::ranges::shuffle(running, grid.random);
  for (Warp *warp : running) {
    int64_t budget =
        grid.random() % 4 ? longTurn : warpSize + grid.random() % shortTurn;
    int64_t used = warp->run(budget);
    if (used == budget)
      noteProgress();
    instructionsSinceOutput += used;
  }
  std::erase_if(running, [](const Warp *warp) { return warp->isDone(); });
  if (++idleRounds > patience)
    reportDeadlock();
  if (instructionsSinceOutput > endlessLoop)
    fail("{}: an endless loop, it seems: its warps have run {} instructions "
         "without writing to global memory",
         describe(), endlessLoop);
  if (!running.empty())
    return true;

  for (const auto &[address, mbarrier] : mbarriers)
    if (mbarrier.bulkCopy)
      fail("{}: exits, but nothing has waited for the copy at PTX {}",
           describe(), mbarrier.bulkCopy->describe());
  return false;
}

void Block::reportDeadlock() const {
  std::map<std::string, std::vector<int>> waiters;
  for (const Warp &warp : warps)
    waiters[warp.isDone() ? "exited" : "waiting " + warp.describeWaits()]
        .push_back(warp.index);
  std::string report;
  for (const auto &[state, indices] : waiters)
    report += fmt::format("\n  warp {}: {}", fmt::join(indices, ", "), state);
  fail("{}: deadlock{}", describe(), report);
}

std::string Block::describe() const {
  return fmt::format("kernel {}, block {}", grid.kernel.name, number);
}

MBarrierState &Block::getMBarrier(uint32_t address) {
  auto found = mbarriers.find(address);
  if (found == mbarriers.end())
    throw Fault("no mbarrier has been initialized at shared address {}",
                address);
  return found->second;
}

} // namespace attn::sim
