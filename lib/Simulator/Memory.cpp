#include "Simulator/Memory.h"

#include <algorithm>
#include <cassert>

namespace attn::sim {
namespace {

const char *getVerb(Access access) {
  return access == Access::Read ? "reads" : "writes";
}

int64_t getOffset(const Device::Region &region, uint64_t address) {
  return address - reinterpret_cast<uint64_t>(region.begin);
}

bool contains(const Device::Region &region, uint64_t address, uint64_t bytes) {
  int64_t offset = getOffset(region, address);
  return offset >= 0 && offset <= region.bytes - int64_t(bytes);
}

} // namespace

void checkAlignment(uint64_t address, uint64_t alignment) {
  if (address & (alignment - 1))
    throw Fault("misaligned address: {:#x} is not a multiple of {}", address,
                alignment);
}

char *GlobalMemory::locate(uint64_t address, uint64_t bytes, Access access) {
  for (size_t tried = 0; tried < regions.size(); ++tried) {
    const Device::Region &region = regions[lastUsed];
    if (contains(region, address, bytes) &&
        (region.writable || access == Access::Read))
      return reinterpret_cast<char *>(address);
    lastUsed = (lastUsed + 1) % regions.size();
  }
  refuse(address, bytes, access);
}

void GlobalMemory::refuse(uint64_t address, uint64_t bytes,
                          Access access) const {
  if (regions.empty())
    throw Fault("out of bounds: the call has no global memory");
  const Device::Region &nearest =
      *std::ranges::min_element(regions, {}, [&](const Device::Region &region) {
        int64_t offset = getOffset(region, address);
        return offset < 0 ? -uint64_t(offset)
                          : uint64_t(std::max(offset - region.bytes, {}));
      });
  if (contains(nearest, address, bytes))
    throw Fault("writes to {}, which is read-only, at byte {}", nearest.name,
                getOffset(nearest, address));
  throw Fault("out of bounds: {} {} bytes at {:#x}, which is byte {} of {} "
              "({} bytes)",
              getVerb(access), bytes, address, getOffset(nearest, address),
              nearest.name, nearest.bytes);
}

void SharedMemory::reset(uint32_t end) {
  bytes.assign(end, char(0xFF));
  owners.assign(end / 4 + 1, nullptr);
  chunks.assign(end / chunkBytes + 1, {});
  clock = 1;
  fencedAt = {};
}

std::span<SharedMemory::Chunk> SharedMemory::getChunks(SharedRange range) {
  return {&chunks[range.address / chunkBytes],
          (range.bytes + chunkBytes - 1) / chunkBytes};
}

std::span<const Instruction *> SharedMemory::getOwners(SharedRange range) {
  return {&owners[range.address / 4], (range.bytes + 3) / 4};
}

char *SharedMemory::locate(SharedRange range, Access access) {
  if (range.address < start ||
      uint64_t(range.address) + range.bytes > bytes.size())
    throw Fault("out of bounds: {} {} bytes at shared address {}, but the "
                "block has addresses {} to {}",
                getVerb(access), range.bytes, range.address, start,
                bytes.size());
  for (const Instruction *owner : getOwners(range))
    if (owner)
      throw Fault("{} shared address {}, {} at {}", getVerb(access),
                  range.address,
                  owner->text.find("mbarrier.init") != std::string::npos
                      ? "which holds the mbarrier made"
                      : "but nothing has waited for the copy to it",
                  owner->describe());
  if (access == Access::Write)
    for (const Chunk &chunk : getChunks(range))
      if (chunk.readers)
        throw Fault("overwrites shared address {}, which is still being read "
                    "by {}",
                    range.address, chunk.reader->describe());
  return &bytes[range.address];
}

char *SharedMemory::read(SharedRange range) {
  return locate(range, Access::Read);
}

char *SharedMemory::write(SharedRange range, int warp) {
  char *data = locate(range, Access::Write);
  for (Chunk &chunk : getChunks(range)) {
    chunk.writer = warp;
    chunk.writtenAt = clock;
  }
  return data;
}

char *SharedMemory::claim(SharedRange range, const Instruction &owner) {
  char *data = locate(range, Access::Write);
  std::ranges::fill(getOwners(range), &owner);
  for (Chunk &chunk : getChunks(range))
    chunk.writtenAt = 0;
  return data;
}

void SharedMemory::unclaim(SharedRange range) {
  std::ranges::fill(getOwners(range), nullptr);
}

const char *SharedMemory::beginAsyncRead(SharedRange range, int warp,
                                         const Instruction &reader) {
  const char *data = read(range);
  for (Chunk &chunk : getChunks(range)) {
    if (chunk.writtenAt &&
        chunk.writtenAt >= std::max(fencedAt[chunk.writer], fencedAt[warp]))
      throw Fault("reads shared address {} with no fence.proxy.async since "
                  "warp {} stored to it",
                  range.address, chunk.writer);
    ++chunk.readers;
    chunk.reader = &reader;
  }
  return data;
}

void SharedMemory::endAsyncRead(SharedRange range) {
  for (Chunk &chunk : getChunks(range)) {
    assert(chunk.readers > 0 && "each read ends once");
    --chunk.readers;
  }
}

} // namespace attn::sim
