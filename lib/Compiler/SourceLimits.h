#ifndef ATTN_COMPILER_SOURCELIMITS_H
#define ATTN_COMPILER_SOURCELIMITS_H

#include "mlir/IR/MLIRContext.h"
#include "llvm/Support/SourceMgr.h"

namespace attn {

/// Refuses text that would overflow the stack of MLIR's own parser, or keep it
/// busy for long.
llvm::LogicalResult checkSourceLimits(const llvm::SourceMgr &sources,
                                      mlir::MLIRContext &context);

} // namespace attn

#endif // ATTN_COMPILER_SOURCELIMITS_H
