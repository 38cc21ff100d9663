#ifndef ATTN_RUNTIME_BINDING_ARGUMENTS_H
#define ATTN_RUNTIME_BINDING_ARGUMENTS_H

#include "Runtime/Signature.h"
#include "attn/Tensor.h"

namespace attn {

/// A call's inputs and then its results, in the signature's order. A result is
/// null until someone supplies it.
using TensorList = std::vector<const Tensor *>;

/// Fills `tensors` with pointers into the arguments, matched by position or by
/// name. Throws if one is unknown or repeated, or if an input is missing.
void orderArguments(const Signature &signature, Arguments inputs,
                    Arguments results, TensorList &tensors);

std::vector<std::string>
getNames(const std::vector<Signature::Parameter> &parameters);

} // namespace attn

#endif // ATTN_RUNTIME_BINDING_ARGUMENTS_H
