#include "Runtime/GPU/DeviceMemory.h"

#include "Runtime/Memory.h"
#include "Runtime/Tensor/Layout.h"

#include <algorithm>
#include <cstring>

namespace attn {
namespace {

Tensor allocateAlike(const GPU &gpu, const Tensor &tensor) {
  std::span<std::byte> bytes = getFootprint(tensor);
  std::shared_ptr<void> memory;
  std::byte *origin = nullptr;
  if (!bytes.empty()) {
    auto skew = static_cast<int64_t>(reinterpret_cast<uintptr_t>(bytes.data()) %
                                     ATTN_WORKSPACE_ALIGNMENT);
    memory = gpu.allocate(skew + std::ssize(bytes));
    origin = static_cast<std::byte *>(memory.get()) + skew +
             (static_cast<std::byte *>(tensor.data()) - bytes.data());
  }
  return Tensor(static_cast<void *>(origin), tensor.type(), tensor.shape(),
                tensor.strides(), std::move(memory))
      .onGPU(gpu.ordinal);
}

/// Copies between two places that are both laid out like `tensor`.
void copyElements(const Tensor &tensor, size_t axis, std::byte *to,
                  const std::byte *from) {
  int64_t width = bytesPerElement(tensor.type());
  if (axis == tensor.rank()) {
    std::memcpy(to, from, width);
    return;
  }
  for (int64_t i = 0; i < tensor.shape()[axis]; ++i) {
    int64_t offset = i * tensor.strides()[axis] * width;
    copyElements(tensor, axis + 1, to + offset, from + offset);
  }
}

} // namespace

std::shared_ptr<void> GPU::allocate(int64_t bytes) const {
  return {device->allocate(std::max<int64_t>(bytes, 1)),
          [device = device](void *memory) { device->release(memory); }};
}

Tensor GPU::allocate(DType type, Tensor::Dims shape) const {
  std::shared_ptr<void> memory = allocate(rowMajorBytes(type, shape));
  void *data = memory.get();
  return Tensor(data, type, shape, {}, std::move(memory)).onGPU(ordinal);
}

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

Staging::Staging(GPU gpu, const Signature &signature, const TensorList &host,
                 Device::Stream stream)
    : gpu(std::move(gpu)), inputCount(signature.inputs.size()), host(host),
      stream(stream), tensors(host) {
  for (size_t i = 0; i < inputCount; ++i) {
    if (host[i]->rank() == 0)
      continue;
    tensors[i] = &copies.emplace_back(allocateAlike(this->gpu, *host[i]));
    if (std::span<std::byte> bytes = getFootprint(*host[i]); !bytes.empty())
      this->gpu.device->copyIn(getFootprint(*tensors[i]).data(), bytes.data(),
                               std::ssize(bytes), stream);
  }
  for (size_t i = inputCount; i < host.size(); ++i) {
    std::optional<size_t> updated = signature.results[i - inputCount].updates;
    if (updated && tensors[*updated]->gpu() &&
        isSameView(*host[i], *host[*updated]))
      tensors[i] = tensors[*updated];
    else
      tensors[i] = &copies.emplace_back(allocateAlike(this->gpu, *host[i]));
  }
}

void Staging::copyResultsOut() const {
  for (size_t i = inputCount; i < host.size(); ++i) {
    const Tensor &result = *host[i];
    std::span<std::byte> to = getFootprint(result),
                         from = getFootprint(*tensors[i]);
    if (to.empty())
      continue;
    if (std::ssize(to) == rowMajorBytes(result.type(), result.shape())) {
      gpu.device->copyOut(to.data(), from.data(), std::ssize(to), stream);
      continue;
    }
    // The gaps between its elements are someone else's.
    std::shared_ptr<void> whole = allocate(std::ssize(to));
    gpu.device->copyOut(whole.get(), from.data(), std::ssize(to), stream);
    auto *origin = static_cast<std::byte *>(result.data());
    copyElements(result, 0, origin,
                 static_cast<std::byte *>(whole.get()) + (origin - to.data()));
  }
}

} // namespace attn
