// What a call keeps in a GPU's memory.

#ifndef ATTN_RUNTIME_GPU_DEVICEMEMORY_H
#define ATTN_RUNTIME_GPU_DEVICEMEMORY_H

#include "Runtime/Binding/Binding.h"
#include "Runtime/GPU/Device.h"

#include <deque>

namespace attn {

/// A device and the ordinal that its tensors carry.
struct GPU {
  std::shared_ptr<Device> device;
  int ordinal = 0;

  /// Unset memory, which keeps the device open.
  std::shared_ptr<void> allocate(int64_t bytes) const;
  /// An unset row-major tensor.
  Tensor allocate(DType type, Tensor::Dims shape) const;
};

/// The scratch memory of calls that run one after another on a GPU.
class DeviceWorkspace {
public:
  /// At least `bytes`, for a call on `stream`. Changing its size waits for the
  /// stream, unless that `isCaptured`: a graph needs all that it was ever
  /// given.
  void *get(const GPU &gpu, int64_t bytes, Device::Stream stream,
            bool isCaptured);

  /// It shrinks after so many calls in a row that need under a quarter of it.
  static constexpr int patience = 256;

private:
  std::shared_ptr<void> memory;
  std::vector<std::shared_ptr<void>> outgrown;
  int64_t capacity = 0;
  /// The small calls since the last large one, and the most that they needed.
  int smallCalls = 0;
  int64_t smallBytes = 0;
};

/// Copies of a call's tensors on a GPU, with the same strides and alignment.
/// Scalar inputs stay on the host.
class Staging {
public:
  /// Copies the inputs in. `host` has all the results, and must outlive this.
  Staging(GPU gpu, const Signature &signature, const TensorList &host,
          Device::Stream stream);

  const TensorList &getTensors() const { return tensors; }
  void copyResultsOut() const;

private:
  GPU gpu;
  size_t inputCount;
  const TensorList &host;
  Device::Stream stream;
  std::deque<Tensor> copies;
  TensorList tensors;
};

} // namespace attn

#endif // ATTN_RUNTIME_GPU_DEVICEMEMORY_H
