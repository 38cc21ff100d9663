#ifndef ATTN_RUNTIME_GPU_STAGING_H
#define ATTN_RUNTIME_GPU_STAGING_H

#include "Runtime/Binding/Arguments.h"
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

#endif // ATTN_RUNTIME_GPU_STAGING_H
