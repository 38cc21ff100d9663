#ifndef ATTN_RUNTIME_GPU_PLACEMENT_H
#define ATTN_RUNTIME_GPU_PLACEMENT_H

#include "Runtime/Binding/Binding.h"
#include "Runtime/GPU/Device.h"

namespace attn {

/// The name of the tensor at this position of a TensorList.
const std::string &getTensorName(const Signature &signature, size_t position);

/// The GPU that a call's tensors are on, if they are. Throws if they are not
/// all in one place, apart from scalar inputs on the host.
std::optional<int> findGPU(const Signature &signature,
                           const TensorList &tensors);

/// Throws if any tensor is on a GPU.
void requireOnHost(const Signature &signature, const TensorList &tensors);

/// Throws if an axis is too long for a GPU's 32-bit indices.
void checkFitsGPU(const Signature &signature, const TensorList &tensors,
                  const attn_call &call);

/// Sets what of `facts` depends on where the tensors lie, and says whether that
/// changed them. Tensors on the host count as their copies on a GPU would.
bool notePlacement(const Signature &signature, const TensorList &tensors,
                   const attn_call &call, Specialization &facts);

/// `wanted`, or the best architecture for the device if that is empty. A device
/// with less shared memory than `wanted` gets code that fits. Throws if the
/// device cannot run it.
std::string chooseArchitecture(const Device::Properties &device,
                               const std::string &wanted);

} // namespace attn

#endif // ATTN_RUNTIME_GPU_PLACEMENT_H
