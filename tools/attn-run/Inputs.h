#ifndef ATTN_RUN_INPUTS_H
#define ATTN_RUN_INPUTS_H

#include "CommandLine.h"

namespace attn::run {

/// The signature's inputs, in order: from --set, else from the files, else
/// made up.
std::vector<Argument> gatherInputs(const Signature &signature,
                                   const Request &request,
                                   const std::vector<std::string> &zeros);

/// The kernel that --grad runs. It takes the gradients of results that are
/// given, or else all: those are then made up, or listed in `zeros`.
Kernel differentiate(const Kernel &kernel, const Request &request,
                     std::vector<std::string> &zeros);

} // namespace attn::run

#endif // ATTN_RUN_INPUTS_H
