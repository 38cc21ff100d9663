#ifndef ATTN_CPU_MACHINE_H
#define ATTN_CPU_MACHINE_H

#include "llvm/Support/Error.h"
#include "llvm/TargetParser/Triple.h"

namespace attn::cpu {

/// What code generation needs to know of a processor.
struct Machine {
  /// `name` is an LLVM processor name, or empty for the host.
  static llvm::Expected<Machine> get(llvm::StringRef name);

  /// Fails if code for this machine could not run on the host.
  llvm::Error checkRunsOnHost() const;

  std::string name;
  llvm::Triple triple;
  /// Each is `+name` or `-name`.
  std::vector<std::string> features;
  int64_t vectorBytes = 16;
  int64_t vectorRegisters = 16;
  /// Whether a bf16 dot product does twice the work of a multiply-add.
  bool hasQuickPairs = false;
  /// One core's own second-level cache.
  int64_t cacheBytes = int64_t{512} << 10;
  /// Of this machine, whichever of them the process may use.
  int64_t cores = 1;
};

} // namespace attn::cpu

#endif // ATTN_CPU_MACHINE_H
