#ifndef ATTN_CPU_LOWERING_BLOCKPRODUCTS_H
#define ATTN_CPU_LOWERING_BLOCKPRODUCTS_H

#include "Codegen/Emitter.h"

namespace attn::cpu {

/// The positions from `begin` to `end`, taken `size` at a time.
struct EqualGroups {
  Expr begin, end;
  int64_t size;
};

/// Cuts the rows of a product into those of its register blocks, each up to
/// `largest`. A count that is not constant is rounded up to whole groups.
llvm::SmallVector<EqualGroups, 2> cutIntoGroups(const Expr &count,
                                                int64_t largest);

} // namespace attn::cpu

#endif // ATTN_CPU_LOWERING_BLOCKPRODUCTS_H
