// cp.async, and the bulk copies of the tensor memory accelerator.
#include "Simulator/Block.h"
#include "Simulator/Statement.h"
#include "Simulator/TensorMap.h"

#include <cstring>
#include <utility>

namespace attn::sim {
namespace {

Action decodeThreadCopy(Statement &s) {
  s.require({"cg"});
  if (s.takeSpace() != Space::Shared || s.takeSpace() != Space::Global ||
      s.size() > 4 || s.getImmediate(2) != chunkBytes)
    s.reject();
  return [=](Warp &warp, const Instruction &i) {
    Integers to = warp.readAddresses(i[0], Space::Shared);
    Integers from = warp.readAddresses(i[1], Space::Global);
    warp.forActive([&](int lane) {
      uint32_t given = warp.getRow(i.operands.back())[lane];
      if (given > chunkBytes)
        throw Fault("takes {} source bytes for a copy of {}", given,
                    chunkBytes);
      checkAlignment(to[lane], chunkBytes);
      checkAlignment(from[lane], chunkBytes);
      SharedRange range{uint32_t(to[lane]), chunkBytes};
      char *data = warp.block.shared.claim(range, i);
      std::memset(data, 0, chunkBytes);
      if (given)
        std::memcpy(
            data,
            warp.block.grid.global.locate(from[lane], given, Access::Read),
            given);
      warp.copies[lane].loads.add(range);
      warp.copies[lane].unannounced.push_back(range);
    });
  };
}

Action decodeArrival(Statement &s) {
  s.takeSpace();
  s.ignore({"arrive", "b64"});
  s.require({"noinc"});
  s.expectOperands(1);
  return [](Warp &warp, const Instruction &i) {
    Integers addresses = warp.readAddresses(i[0], Space::Shared);
    warp.forActive([&](int lane) {
      MBarrierState &mbarrier = warp.block.getMBarrier(addresses[lane]);
      for (SharedRange range : std::exchange(warp.copies[lane].unannounced, {}))
        mbarrier.watch(range);
      mbarrier.arrive(1);
    });
    warp.block.noteProgress();
  };
}

Action decodeGroup(Statement &s, bool bulk, bool commits) {
  s.take("read");
  int64_t allowed = commits ? 0 : s.getImmediate(0);
  return [=](Warp &warp, const Instruction &) {
    SharedMemory &shared = warp.block.shared;
    warp.forActive([&](int lane) {
      ThreadCopies &copies = warp.copies[lane];
      GroupQueue &queue = bulk ? copies.bulkStores : copies.loads;
      if (commits)
        queue.commit();
      else
        queue.retire(queue.getCommitted() - allowed, [&](SharedRange range) {
          bulk ? shared.endAsyncRead(range) : shared.unclaim(range);
        });
      if (copies.loads.empty())
        copies.unannounced.clear();
    });
  };
}

/// One thread's bulk copy, which is made a chunk at a time.
class BulkCopy {
public:
  /// It is a load if it has an mbarrier.
  BulkCopy(Warp &warp, const Instruction &instruction, int lane,
           MBarrierState *mbarrier)
      : warp(warp), instruction(instruction), lane(lane), mbarrier(mbarrier) {}

  void copyBox(uint32_t shared, uint64_t mapAddress,
               std::span<const int64_t> origin) {
    TensorMap map = readMap(mapAddress, origin);
    checkAlignment(shared, 128);
    int64_t rowBytes = map.box[0] * map.elementBytes, rows = 1;
    for (int axis = 1; axis < map.rank; ++axis)
      rows *= map.box[axis];
    int64_t pitch = map.swizzleBytes ? map.swizzleBytes : rowBytes;

    for (int64_t row = 0; row < rows; ++row) {
      uint64_t global = map.address;
      int64_t end = map.sizes[0] * map.elementBytes;
      for (int64_t axis = 1, rest = row; axis < map.rank; ++axis) {
        int64_t index = origin[axis] + rest % map.box[axis];
        rest /= map.box[axis];
        global += index * map.strides[axis];
        if (index < 0 || index >= map.sizes[axis])
          end = 0;
      }
      for (int64_t offset = 0; offset < rowBytes; offset += chunkBytes) {
        int64_t at = origin[0] * map.elementBytes + offset;
        copyChunk(swizzle(shared + row * pitch + offset, map.swizzleBytes),
                  global + at,
                  at < 0 ? 0 : std::clamp<int64_t>(end - at, 0, chunkBytes));
      }
    }
    if (!mbarrier)
      return;
    mbarrier->bulkCopy = &instruction;
    mbarrier->bulkPhase = mbarrier->getPhase();
    mbarrier->expectBytes(-rows * rowBytes);
    warp.block.noteProgress();
  }

private:
  TensorMap readMap(uint64_t address, std::span<const int64_t> origin) const {
    checkAlignment(address, TensorMap::alignment);
    if (address >> 32 == getWindow(Space::Local) >> 32)
      throw Fault("its tensor map is on the stack");
    TensorMap map;
    std::memcpy(&map,
                warp.locate(Space::Generic, address, ATTN_TENSOR_MAP_BYTES,
                            Access::Read, lane),
                sizeof map);
    if (map.mark != TensorMap::expectedMark)
      throw Fault("there is no tensor map at {:#x}", address);
    if (map.rank != std::ssize(origin))
      throw Fault("its tensor map has rank {}", map.rank);
    if (origin[0] * map.elementBytes % chunkBytes)
      throw Fault("misaligned box: it starts at element {} of a row, which is "
                  "not a multiple of 16 bytes",
                  origin[0]);
    if (!mbarrier && std::ranges::min(origin) < 0)
      throw Fault("stores a box at a negative coordinate");
    return map;
  }

  /// The first `inside` bytes lie within the tensor. A store writes the whole
  /// chunk if any do.
  void copyChunk(uint32_t address, uint64_t global, uint32_t inside) {
    SharedMemory &shared = warp.block.shared;
    SharedRange range{address, chunkBytes};
    auto locate = [&](uint32_t bytes, Access access) {
      return warp.locate(Space::Global, global, bytes, access, lane);
    };
    if (mbarrier) {
      char *data = shared.claim(range, instruction);
      mbarrier->watch(range);
      std::memset(data, 0, chunkBytes);
      if (inside)
        std::memcpy(data, locate(inside, Access::Read), inside);
    } else if (inside) {
      const char *data = shared.beginAsyncRead(range, warp.index, instruction);
      warp.copies[lane].bulkStores.add(range);
      std::memcpy(locate(chunkBytes, Access::Write), data, chunkBytes);
    }
  }

  Warp &warp;
  const Instruction &instruction;
  int lane;
  MBarrierState *mbarrier;
};

/// A load is `[shared], [map, origin], [mbarrier]`, and a store is
/// `[map, origin], [shared]`.
Action decodeBulkCopy(Statement &s) {
  s.require({"tensor"});
  size_t rank = 1 + s.require({"1d", "2d", "3d", "4d", "5d"});
  s.ignore({"tile", "global"});
  s.takeSpace();
  bool loads = s.require({"bulk_group", "mbarrier::complete_tx::bytes"});
  s.expectOperands(2 + rank + loads);
  size_t global = loads, shared = loads ? 0 : 1 + rank;

  return [=](Warp &warp, const Instruction &i) {
    warp.forActive([&](int lane) {
      auto get = [&](size_t operand, Type type) {
        return warp.read(i[operand], type)[lane];
      };
      BulkCopy copy(
          warp, i, lane,
          loads ? &warp.block.getMBarrier(get(i.operands.size() - 1, u32))
                : nullptr);
      std::array<int64_t, ATTN_MAX_BOX_RANK> origin;
      for (size_t axis = 0; axis < rank; ++axis)
        origin[axis] = get(global + 1 + axis, s32);
      copy.copyBox(get(shared, u32), get(global, u64), {origin.data(), rank});
    });
  };
}

} // namespace

Action decodeCopy(Statement &s) {
  if (s.opcode != "cp" || !s.take("async"))
    return nullptr;
  bool bulk = s.take("bulk");
  if (auto commits = s.takeOneOf({"wait_group", "commit_group"}))
    return decodeGroup(s, bulk, *commits);
  if (bulk)
    return decodeBulkCopy(s);
  return s.take("mbarrier") ? decodeArrival(s) : decodeThreadCopy(s);
}

} // namespace attn::sim
