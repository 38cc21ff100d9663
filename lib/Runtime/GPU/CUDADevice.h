#ifndef ATTN_RUNTIME_GPU_CUDADEVICE_H
#define ATTN_RUNTIME_GPU_CUDADEVICE_H

#include "Runtime/GPU/Device.h"

namespace attn::cuda {

/// A GPU in its primary context, which the CUDA runtime and PyTorch use too.
/// Throws if there is no driver or no such GPU, or if the GPU is too old.
std::shared_ptr<Device> openDevice(int ordinal);

} // namespace attn::cuda

#endif // ATTN_RUNTIME_GPU_CUDADEVICE_H
