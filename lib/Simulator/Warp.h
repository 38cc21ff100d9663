#ifndef ATTN_SIMULATOR_WARP_H
#define ATTN_SIMULATOR_WARP_H

#include "Simulator/Memory.h"
#include "Simulator/RegisterFile.h"

namespace attn::sim {

class Block;

/// The wgmma instructions that a warp has issued, and the registers they hold.
class Products {
public:
  enum Role { Factor, Accumulator };

  void reset(uint32_t rows);
  bool isInFlight() const { return finished < issued; }
  void hold(const PTXOperand &operand, Role role, const Instruction &product);
  /// Gives `to` whatever hold there is on `from`.
  void carry(const PTXOperand &to, const PTXOperand &from) {
    holds[to.row] = holds[from.row];
  }
  void checkUse(const PTXOperand &operand, Access access) const;
  /// Frees the registers of the groups below `end`.
  void finish(int64_t end) { finished = std::max(finished, end); }

  GroupQueue reads;

private:
  struct Hold {
    int64_t group = -1;
    Role role = Factor;
    const Instruction *product = nullptr;
  };
  /// By row.
  std::vector<Hold> holds;
  int64_t issued = 0, finished = 0;
};

/// A thread's asynchronous copies.
struct ThreadCopies {
  GroupQueue loads, bulkStores;
  /// The loads that no mbarrier has been told of.
  std::vector<SharedRange> unannounced;
};

/// Each thread has its own registers and program counter. Those at the lowest
/// address run together, which brings divergent threads back into step.
class Warp : public RegisterFile {
public:
  Warp(Block &block, int index);

  /// Readies it for the block's new number.
  void reset();
  /// Runs at most `budget` instructions, and returns how many it ran.
  int64_t run(int64_t budget);
  bool isDone() const { return !alive; }
  Mask getAlive() const { return alive; }
  std::string describeWaits() const;

  /// Visits the active lanes, so that a Fault names the right one.
  template <typename Visit>
  void forActive(Visit visit) {
    forLanes(active, [&](int lane) { visit(culprit = lane); });
  }
  void requireAllLanes() const;

  Integers readAddresses(const PTXOperand &operand, Space space) const;
  char *locate(Space space, uint64_t address, uint64_t bytes, Access access,
               int lane);

  /// Sends the active lanes to another instruction.
  void jump(uint32_t target);
  /// Sends only some of them.
  void divert(Mask lanes, uint32_t target);
  void exit();
  /// Ends the turn of `lanes`, which found that `event` has yet to happen.
  void yield(Mask lanes, std::string event);
  /// Like yield, but the active lanes execute this instruction again.
  void retry(std::string event);

  Block &block;
  const int index;
  Products products;
  std::vector<ThreadCopies> copies;
  /// The round of the barrier at which it waits.
  std::optional<uint64_t> barrierRound;
  /// For each thread, under setmaxnreg.
  int64_t registerLimit = 0;

private:
  Mask getLanesAt(uint32_t address, Mask among) const;
  void runPath(uint32_t limit, int64_t &budget);
  void execute(const Instruction &instruction);
  bool gather(const Instruction &instruction);

  Lanes<uint32_t> counters{};
  Mask alive = 0;
  /// Those that wait for other lanes to reach their instruction.
  Mask parked = 0;
  /// Those whose turn is over.
  Mask resting = 0;
  /// Those that are running, and their program counter.
  Mask path = 0;
  uint32_t counter = 0, nextCounter = 0;
  bool interrupted = false;
  int culprit = 0;
  /// What the resting lanes wait for.
  std::vector<std::pair<uint32_t, std::string>> waits;
  std::vector<char> local;
};

} // namespace attn::sim

#endif // ATTN_SIMULATOR_WARP_H
