#ifndef ATTN_RUN_INPUTS_H
#define ATTN_RUN_INPUTS_H

#include "CommandLine.h"
#include "Runtime/Signature.h"

namespace attn::run {

/// Undoes what writers of files do to numbers: a scalar may have the shape [1]
/// or the reverse, and a float scalar may be an integer or an f64.
Tensor adapt(Tensor tensor, const Signature::Parameter &parameter);

/// The signature's inputs, in order: from --set, else from the files, else
/// made up.
std::vector<Argument> gatherInputs(const Kernel &kernel, const Request &request,
                                   const std::vector<std::string> &zeros);

/// The kernel that --grad runs. It takes the gradients of results that are
/// given, or else all: those are then made up, or listed in `zeros`.
Kernel differentiate(const Kernel &kernel, const Request &request,
                     std::vector<std::string> &zeros);

} // namespace attn::run

#endif // ATTN_RUN_INPUTS_H
