#ifndef ATTN_SIMULATOR_BLOCK_H
#define ATTN_SIMULATOR_BLOCK_H

#include "Simulator/Warp.h"

#include <random>

namespace attn::sim {

/// One launch of a kernel.
struct Grid {
  /// Keeps one block on each multiprocessor, and takes turns among them.
  void run(int64_t multiprocessors);
  /// The most that ptxas could give each thread at the start.
  int64_t getRegistersPerThread() const;

  const PTXKernel &kernel;
  const Device::KernelCall &launch;
  std::vector<char> parameters;
  GlobalMemory global;
  std::mt19937_64 random;
};

/// What bar.sync and bar.arrive meet at.
struct NamedBarrier {
  /// In threads. Zero stands for all that have not exited.
  int64_t expected = 0, arrived = 0;
  uint64_t round = 0;
};

class MBarrierState {
public:
  explicit MBarrierState(int64_t count) : count(count), pending(count) {}

  void arrive(int64_t arrivals);
  /// A negative number completes bytes.
  void expectBytes(int64_t change);
  /// `range` is free once the current phase has been waited for.
  void watch(SharedRange range) { copies.add(range); }
  bool testParity(uint64_t parity, SharedMemory &shared);

  int64_t getPhase() const { return copies.getCommitted(); }
  std::string describe() const;

  /// A bulk copy that nothing has waited for, and its phase.
  const Instruction *bulkCopy = nullptr;
  int64_t bulkPhase = 0;

private:
  void endPhaseIfDone();

  int64_t count, pending, bytes = 0;
  /// Grouped by phase.
  GroupQueue copies;
};

class Block {
public:
  explicit Block(Grid &grid);

  void start(int64_t newNumber);
  /// Gives each warp a turn, and returns whether any has more to do.
  bool runRound();

  int64_t getNumber() const { return number; }
  std::string describe() const;
  MBarrierState &getMBarrier(uint32_t address);

  /// Something has happened that a waiting warp may care about.
  void noteProgress() { idleRounds = 0; }
  void noteOutput() { instructionsSinceOutput = 0; }

  Grid &grid;
  std::deque<Warp> warps;
  SharedMemory shared;
  std::array<NamedBarrier, 16> barriers;
  /// By address.
  std::map<uint32_t, MBarrierState> mbarriers;
  /// For each thread of a warp, given up with setmaxnreg.
  int64_t spareRegisters = 0;

private:
  [[noreturn]] void reportDeadlock() const;

  int64_t number = 0, idleRounds = 0, instructionsSinceOutput = 0;
  std::vector<Warp *> running;
};

} // namespace attn::sim

#endif // ATTN_SIMULATOR_BLOCK_H
