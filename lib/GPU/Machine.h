#ifndef ATTN_GPU_MACHINE_H
#define ATTN_GPU_MACHINE_H

#include "llvm/Support/Error.h"

namespace attn::gpu {

/// What code generation needs to know of a GPU.
struct GPUModel {
  /// `name` is an architecture from sm_80 on, such as "sm_86" or "sm_90a".
  static llvm::Expected<GPUModel> get(llvm::StringRef name);

  std::string name;
  /// What the PTX is written for. Architectures after sm_90 take its code.
  std::string ptxTarget;
  /// The oldest PTX that has what we use there: 78 for 7.8.
  int ptxVersion = 0;
  /// Whether it has wgmma, and TMA to feed it.
  bool hasWarpgroupProducts = false;
  /// Whether a kernel can start while the one before it ends.
  bool startsEarly = false;
  int64_t sharedBytesPerBlock = 0;
  /// Each resident block takes 1 KiB of this for the system.
  int64_t sharedBytesPerMultiprocessor = 0;
};

} // namespace attn::gpu

#endif // ATTN_GPU_MACHINE_H
