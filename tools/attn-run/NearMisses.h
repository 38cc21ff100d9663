#ifndef ATTN_RUN_NEARMISSES_H
#define ATTN_RUN_NEARMISSES_H

#include "Safetensors.h"
#include "attn/Kernel.h"

namespace attn::run {

/// Throws if `file`, which lacks `name`, holds a tensor that was most likely
/// meant for it: `K` for `k`, or `grad_out` for `d_out`. One that `kernel` has
/// a name for is not.
void refuseNearMiss(const TensorFile &file, const std::string &name,
                    const Kernel &kernel);

} // namespace attn::run

#endif // ATTN_RUN_NEARMISSES_H
