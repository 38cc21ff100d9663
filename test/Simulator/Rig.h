#ifndef ATTN_TEST_SIMULATOR_RIG_H
#define ATTN_TEST_SIMULATOR_RIG_H

#include "Simulator/Simulator.h"

#include <optional>
#include <vector>

namespace attn {

/// Runs a kernel's body. It has the registers %p0, %h0, %r0 and %rd0 onwards,
/// of 1, 16, 32 and 64 bits, and these:
///   %t           the thread's number
///   %in, %out    the addresses of `input`, which is read-only, and `output`
///   %mine        the address of output[%t]
///   %s           the address of shared memory, a multiple of 1024
///   %map         the address of the tensor map of `box`
struct Rig {
  /// Returns `output`.
  std::vector<uint32_t> run(const std::string &body);

  int64_t blocks = 1, threads = 32, sharedBytes = 4096;
  std::vector<uint32_t> input = std::vector<uint32_t>(1024);
  std::vector<uint32_t> output = std::vector<uint32_t>(1024);
  std::optional<attn_tensor_box> box = std::nullopt;
};

/// "{%r4, %r5}", for two registers from the fourth.
std::string listRegisters(int first, int count);

} // namespace attn

#endif // ATTN_TEST_SIMULATOR_RIG_H
