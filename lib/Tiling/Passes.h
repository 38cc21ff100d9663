// From fused kernels to the tile program that every back end starts from.

#ifndef ATTN_TILING_PASSES_H
#define ATTN_TILING_PASSES_H

#include "Tile/TileOps.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Pass/Pass.h"

namespace attn::tiling {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "Tiling/Passes.h.inc"

} // namespace attn::tiling

#endif // ATTN_TILING_PASSES_H
