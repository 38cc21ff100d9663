#ifndef ATTN_SIMULATOR_SIMULATOR_H
#define ATTN_SIMULATOR_SIMULATOR_H

#include "Runtime/GPU/Device.h"

#include <string_view>

namespace attn::sim {

/// A GPU that interprets PTX on the calling thread, and throws an Error at a
/// kernel's first fault. `architecture` is a name such as "sm_90a". It reads
/// ATTN_SIM_MULTIPROCESSORS and ATTN_SIM_SEED from the environment.
std::unique_ptr<Device> createDevice(std::string_view architecture);

} // namespace attn::sim

#endif // ATTN_SIMULATOR_SIMULATOR_H
