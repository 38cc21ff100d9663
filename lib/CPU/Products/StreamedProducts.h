#ifndef ATTN_CPU_PRODUCTS_STREAMEDPRODUCTS_H
#define ATTN_CPU_PRODUCTS_STREAMEDPRODUCTS_H

// Products with so few columns that packing the rows would cost more than
// using them, as when one token meets a projection's weights.

#include "CPU/Emit/Sweep.h"

namespace attn::cpu {

/// Enough independent sums to hide the latency of a multiply-add.
inline constexpr int64_t streamedVectors = 8;

Expr shouldStream(const Sweep &sweep);

/// Makes a block's products with a tile, reading its rows in place.
void streamProducts(Task &task, const Sweep &sweep, const Sweep::Dot &dot,
                    const Strip &block, const Strip &tile,
                    const Tile &products);

} // namespace attn::cpu

#endif // ATTN_CPU_PRODUCTS_STREAMEDPRODUCTS_H
