#ifndef ATTN_RUN_RANDOMINPUTS_H
#define ATTN_RUN_RANDOMINPUTS_H

#include "Runtime/Signature.h"
#include "attn/Tensor.h"

namespace attn::run {

/// Fills the gaps in `inputs`, which follows the signature, with plausible
/// data. Sizes come from `sizes` and from the inputs that are there.
void makeUpInputs(const Signature &signature, const SizeValues &sizes,
                  DType floatType, DType realType, uint64_t seed,
                  std::vector<std::optional<Tensor>> &inputs);

} // namespace attn::run

#endif // ATTN_RUN_RANDOMINPUTS_H
