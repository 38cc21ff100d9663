#include "GPU/Machine.h"

namespace attn::gpu {
namespace {

struct Architecture {
  llvm::StringLiteral name;
  int ptxVersion;
  int64_t sharedKiB;
};

constexpr Architecture architectures[] = {
    {"sm_80", 70, 164}, {"sm_86", 71, 100}, {"sm_87", 74, 164},
    {"sm_89", 78, 100}, {"sm_90", 78, 228}, {"sm_90a", 80, 228}};

/// Stands for all that come later, with the shared memory of the smallest.
constexpr Architecture later = {"sm_90", 78, 100};

bool isLater(llvm::StringRef name) {
  unsigned capability = 0;
  return name.consume_front("sm_") && !name.getAsInteger(10, capability) &&
         capability >= 100 && capability < 1000;
}

} // namespace

llvm::Expected<Machine> Machine::get(llvm::StringRef name) {
  const Architecture *found = llvm::find_if(
      architectures, [&](const Architecture &one) { return one.name == name; });
  if (found == std::end(architectures)) {
    if (!isLater(name))
      return llvm::createStringError(
          "unknown GPU architecture '" + name +
          "'; use sm_80, sm_86, sm_87, sm_89, sm_90, sm_90a, or a later one "
          "such as sm_100");
    found = &later;
  }
  return Machine{.name = name.str(),
                 .ptxTarget = found->name.str(),
                 .ptxVersion = found->ptxVersion,
                 .hasWarpgroupProducts = name == "sm_90a",
                 .startsEarly = found->name.starts_with("sm_9"),
                 .sharedBytesPerBlock = (found->sharedKiB - 1) << 10,
                 .sharedBytesPerMultiprocessor = found->sharedKiB << 10};
}

} // namespace attn::gpu
