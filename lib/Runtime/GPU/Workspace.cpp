#include "Runtime/GPU/Workspace.h"

#include <algorithm>

namespace attn {

void *DeviceWorkspace::get(const GPU &gpu, int64_t bytes, Device::Stream stream,
                           bool isCaptured) {
  bool isSmall = bytes < capacity / 4 && !isCaptured;
  smallCalls = isSmall ? smallCalls + 1 : 0;
  smallBytes = isSmall ? std::max(smallBytes, bytes) : 0;
  if (bytes <= capacity && smallCalls < patience)
    return memory.get();

  // Slack keeps a sequence that grows by one token from waiting on every call.
  int64_t wanted =
      isSmall ? smallBytes : std::max(bytes, capacity + capacity / 8);
  if (isCaptured)
    outgrown.push_back(memory);
  else if (memory)
    gpu.device->synchronize(stream);
  memory.reset();
  capacity = 0;
  if (wanted > 0)
    memory = gpu.allocate(wanted);
  capacity = wanted;
  smallCalls = 0;
  smallBytes = 0;
  return memory.get();
}

} // namespace attn
