#include "Simulator/Warp.h"

#include "Runtime/Fail.h"
#include "Simulator/Block.h"

#include <algorithm>

namespace attn::sim {
namespace {

char *locateIn(std::span<char> memory, uint32_t address, uint64_t bytes,
               const char *space) {
  if (address + bytes > memory.size())
    throw Fault("out of bounds: touches {} bytes at {} address {}, of {}",
                bytes, space, address, memory.size());
  return &memory[address];
}

} // namespace

void Products::reset(uint32_t rows) {
  if (issued || holds.empty())
    holds.assign(rows, {});
  reads = {};
  issued = finished = 0;
}

void Products::hold(const PTXOperand &operand, Role role,
                    const Instruction &product) {
  holds[operand.row] = {reads.getCommitted(), role, &product};
  issued = reads.getCommitted() + 1;
}

void Products::checkUse(const PTXOperand &operand, Access access) const {
  const Hold &hold = holds[operand.row];
  if (hold.group >= finished &&
      (hold.role == Accumulator || access == Access::Write))
    throw Fault("{} before the wait for {}",
                hold.role == Accumulator ? "touches an accumulator"
                                         : "overwrites an A register",
                hold.product->describe());
}

Warp::Warp(Block &block, int index)
    : RegisterFile(block.grid.kernel), block(block), index(index),
      copies(warpSize) {}

void Warp::reset() {
  const Grid &grid = block.grid;
  for (int lane = 0; lane < warpSize; ++lane) {
    int64_t values[specials.size()] = {index * warpSize + lane,
                                       grid.launch.threads, block.getNumber(),
                                       grid.launch.blocks};
    for (uint32_t row = 0; row < specials.size(); ++row)
      getRow({.row = row})[lane] = values[row];
  }

  alive = lowBits(grid.launch.threads - index * warpSize);
  parked = 0;
  counters = {};
  products.reset(grid.kernel.rows);
  for (ThreadCopies &thread : copies) {
    thread.loads.retire(INT64_MAX, [](SharedRange) {});
    thread.unannounced.clear();
  }
  registerLimit = grid.getRegistersPerThread();
  local.assign(grid.kernel.localBytes * warpSize, char(0xFF));
}

Mask Warp::getLanesAt(uint32_t address, Mask among) const {
  Mask lanes = 0;
  for (int lane = 0; lane < warpSize; ++lane)
    lanes |= Mask(counters[lane] == address) << lane;
  return lanes & among;
}

int64_t Warp::run(int64_t budget) {
  auto getLowestCounter = [&](Mask lanes) {
    uint32_t lowest = UINT32_MAX;
    forLanes(lanes,
             [&](int lane) { lowest = std::min(lowest, counters[lane]); });
    return lowest;
  };
  int64_t left = budget;
  resting = 0;
  waits.clear();
  try {
    for (Mask ready; left > 0 && (ready = alive & ~parked & ~resting);) {
      counter = getLowestCounter(ready);
      path = getLanesAt(counter, ready);
      runPath(getLowestCounter(ready & ~path), left);
    }
  } catch (const Fault &fault) {
    fail("{}, thread {}, PTX {}: {}", block.describe(),
         index * warpSize + culprit, block.grid.kernel.code[counter].describe(),
         fault.what());
  }
  return budget - left;
}

/// Stops at `limit`, where other lanes are.
void Warp::runPath(uint32_t limit, int64_t &budget) {
  const Instruction *code = block.grid.kernel.code.data();
  interrupted = false;
  do {
    nextCounter = counter + 1;
    execute(code[counter]);
    counter = nextCounter;
  } while (--budget > 0 && !interrupted && counter < limit);
  divert(path, counter);
}

void Warp::execute(const Instruction &instruction) {
  active = instruction.guard ? path & test(*instruction.guard) : path;
  if (!active)
    return;
  culprit = firstLane(active);
  if (instruction.members && !gather(instruction))
    return;
  if (products.isInFlight() && !instruction.followsProducts)
    for (size_t i = 0; i < instruction.operands.size(); ++i)
      products.checkUse(instruction[i],
                        i < instruction.results ? Access::Write : Access::Read);
  instruction.action(*this, instruction);
}

/// Adds the lanes that wait here to the path, or waits with them for the rest.
bool Warp::gather(const Instruction &instruction) {
  if (parked) {
    path |= getLanesAt(counter, parked);
    parked &= ~path;
    active = instruction.guard ? path & test(*instruction.guard) : path;
  }
  const Row &members = getRow(*instruction.members);
  Mask needed = 0;
  forActive([&](int lane) {
    if (!(members[lane] >> lane & 1))
      throw Fault("is not in the member mask {:#x}", members[lane]);
    needed |= members[lane];
  });
  culprit = firstLane(active);
  if (!(needed & alive & ~path))
    return true;
  parked |= path;
  divert(path, counter);
  return false;
}

void Warp::requireAllLanes() const {
  if (active != allLanes)
    throw Fault("needs the whole warp, but only lanes {:#x} execute it",
                active);
}

void Warp::jump(uint32_t target) {
  if (active == path)
    nextCounter = target;
  else
    divert(active, target);
}

void Warp::divert(Mask lanes, uint32_t target) {
  forLanes(lanes, [&](int lane) { counters[lane] = target; });
  path &= ~lanes;
  interrupted = true;
}

void Warp::exit() {
  forActive([&](int lane) {
    if (!copies[lane].bulkStores.empty())
      throw Fault("exits without waiting for a bulk store");
  });
  alive &= ~active;
  divert(active, counter);
  // They may have been waiting for these lanes alone.
  parked = 0;
  block.noteProgress();
}

void Warp::yield(Mask lanes, std::string event) {
  resting |= lanes;
  interrupted = true;
  waits.emplace_back(counter, std::move(event));
}

void Warp::retry(std::string event) {
  yield(active, std::move(event));
  divert(active, counter);
}

std::string Warp::describeWaits() const {
  const std::vector<Instruction> &code = block.grid.kernel.code;
  std::vector<std::string> parts;
  for (const auto &[address, event] : waits)
    parts.push_back(
        fmt::format("for {} at {}", event, code[address].describe()));
  for (Mask left = parked; left;) {
    uint32_t address = counters[firstLane(left)];
    Mask lanes = getLanesAt(address, left);
    parts.push_back(fmt::format("in lanes {:#x} for its other lanes at {}",
                                lanes, code[address].describe()));
    left &= ~lanes;
  }
  return fmt::format("{}", fmt::join(parts, ", and "));
}

Integers Warp::readAddresses(const PTXOperand &operand, Space space) const {
  Integers addresses = read(operand, u64);
  if (space > Space::Global)
    for (uint64_t &address : addresses)
      address = uint32_t(address);
  return addresses;
}

char *Warp::locate(Space space, uint64_t address, uint64_t bytes, Access access,
                   int lane) {
  if (address >= getWindow(Space::Shared))
    for (Space inner : {Space::Shared, Space::Local, Space::Parameter})
      if (address >> 32 == getWindow(inner) >> 32 && space == Space::Generic)
        space = inner;

  Grid &grid = block.grid;
  if (space <= Space::Global) {
    if (access == Access::Write)
      block.noteOutput();
    return grid.global.locate(address, bytes, access);
  }
  if (space == Space::Shared) {
    SharedRange range{uint32_t(address), uint32_t(bytes)};
    return access == Access::Read ? block.shared.read(range)
                                  : block.shared.write(range, index);
  }
  if (space == Space::Local) {
    size_t size = grid.kernel.localBytes;
    return locateIn({local.data() + lane * size, size}, address, bytes,
                    "local");
  }
  if (access == Access::Write)
    throw Fault("writes to a parameter");
  return locateIn(grid.parameters, address, bytes, "parameter");
}

} // namespace attn::sim
