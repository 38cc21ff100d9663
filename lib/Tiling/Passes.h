// From fused kernels to a tile program in upstream dialects.

#ifndef ATTN_TILING_PASSES_H
#define ATTN_TILING_PASSES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace attn::tiling {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "Tiling/Passes.h.inc"

} // namespace attn::tiling

#endif // ATTN_TILING_PASSES_H
