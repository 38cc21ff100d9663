#ifndef ATTN_RUN_GUARDPAGES_H
#define ATTN_RUN_GUARDPAGES_H

#include "attn/Kernel.h"

namespace attn::run {

/// Calls a kernel for the CPU twice on copies of `inputs`. First the inputs,
/// the results and the workspace each start just after a page that faults, and
/// then they end just before one. What is not an input starts out as NaNs.
/// `inPlace` names the results that overwrite the input that they update.
Results callBesideGuardPages(const Kernel &kernel, Arguments inputs,
                             Arguments inPlace);

} // namespace attn::run

#endif // ATTN_RUN_GUARDPAGES_H
