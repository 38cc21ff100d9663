#ifndef ATTN_RUN_INPUTS_H
#define ATTN_RUN_INPUTS_H

#include "CommandLine.h"

namespace attn::run {

/// The signature's inputs, in order: from --set, else from the files, else
/// made up.
std::vector<Argument> gatherInputs(const Signature &signature,
                                   const Request &request);

} // namespace attn::run

#endif // ATTN_RUN_INPUTS_H
