#ifndef ATTN_TILE_TILEOPS_H
#define ATTN_TILE_TILEOPS_H

#include "Kernel/AxisInfo.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

#include "Tile/TileDialect.h.inc"
#define GET_OP_CLASSES
#include "Tile/TileOps.h.inc"

#endif // ATTN_TILE_TILEOPS_H
