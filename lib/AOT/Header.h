#ifndef ATTN_AOT_HEADER_H
#define ATTN_AOT_HEADER_H

#include "AOT/Plan.h"

#include "llvm/ADT/ArrayRef.h"

namespace attn::aot {

/// How every header starts.
inline constexpr std::string_view headerMark = "/* Written by attn-compile. */";

/// The C and C++ functions that call the plans' code. Throws if a plan's name
/// cannot be that of a function.
std::string writeHeader(llvm::ArrayRef<KernelPlan> plans);

} // namespace attn::aot

#endif // ATTN_AOT_HEADER_H
