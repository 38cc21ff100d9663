#include "GPU/Machine.h"

#include "Runtime/GPU/Architecture.h"

namespace attn::gpu {

llvm::Expected<GPUModel> GPUModel::get(llvm::StringRef name) {
  std::optional<Architecture> found = findArchitecture(name);
  if (!found)
    return llvm::createStringError(
        "unknown GPU architecture '" + name +
        "'; use sm_80, sm_86 to sm_90, sm_90a, or a later one such as sm_100");
  return GPUModel{.name = name.str(),
                  .ptxTarget = std::string(found->ptxTarget),
                  .ptxVersion = found->ptxVersion,
                  .hasWarpgroupProducts = name == "sm_90a",
                  .startsEarly = found->capability >= 90,
                  .sharedBytesPerBlock = found->getSharedBytesPerBlock(),
                  .sharedBytesPerMultiprocessor = found->sharedKiB << 10};
}

} // namespace attn::gpu
