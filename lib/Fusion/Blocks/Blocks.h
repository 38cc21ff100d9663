// The block of rows. Kernels that hand each other quadratic temporaries go into
// a loop, and each trip makes and uses just one block of those.

#ifndef ATTN_FUSION_BLOCKS_BLOCKS_H
#define ATTN_FUSION_BLOCKS_BLOCKS_H

#include "Fusion/KernelBuilder.h"

namespace attn::fusion {

/// How many more positions a kernel covers than its trip's own.
struct Halo {
  SizeExpr before = 0, after = 0;
};

/// One axis along which all the kernels of a loop take the same stretch.
struct Cut {
  struct Window {
    /// The number of the kernel's axis.
    unsigned axis;
    Halo halo = {};
  };
  llvm::DenseMap<mlir::Operation *, Window> windows;
  /// The dimension of each memref that passes between the kernels.
  llvm::DenseMap<mlir::Value, unsigned> dimensions;
  bool isLength = false;
};

struct BlockLoop {
  /// In order. Some may be in other loops too.
  llvm::SmallVector<mlir::Operation *> kernels;
  /// Outermost first. The last is the rows.
  llvm::SmallVector<Cut, 0> cuts = {};
};

/// What the steps of `cutIntoBlocks` share.
struct Blocking {
  /// Cuts that leave none of the kernels' `large` temporaries quadratic.
  std::optional<llvm::SmallVector<Cut, 0>>
  findCuts(llvm::ArrayRef<mlir::Operation *> kernels) const;
  /// Appends the loop, with copies of its kernels.
  void emit(const BlockLoop &loop, int64_t number) const;

  Function &function;
  const plan::Plan &plan;
  /// The temporaries that are never whole.
  llvm::DenseSet<mlir::Value> large;
};

/// The part of a kernel's axis that one trip covers.
struct Stretch {
  /// The kernel's axis is this much less than the position that it stands for.
  Expr begin = 0;
  /// Positions below this belong to an earlier trip. The last block is moved
  /// back over them, so that all blocks have one size.
  Expr firstOwn = 0;
};

/// Has a sweep whose columns are cut keep its sums from trip to trip. `whole`
/// is the kernel as it was, `part` its copy in the loop, and `stretches` has an
/// entry for each axis.
void sumAcrossTrips(Function &function, mlir::Operation *whole,
                    mlir::Operation *part, llvm::ArrayRef<Stretch> stretches);

/// Warns of a temporary that has to stay whole.
void cutIntoBlocks(Function &function, const plan::Plan &plan);

} // namespace attn::fusion

#endif // ATTN_FUSION_BLOCKS_BLOCKS_H
