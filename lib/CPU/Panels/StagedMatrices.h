#ifndef ATTN_CPU_PANELS_STAGEDMATRICES_H
#define ATTN_CPU_PANELS_STAGEDMATRICES_H

// Parts of a sweep's body that have no products in them, and are quicker to
// work out ahead of the scores than lane by lane beside them.

#include "CPU/Panels/Layout.h"

namespace attn::cpu {

bool isWorthStaging(const Sweep &sweep, mlir::Value value);

/// Evaluates such a value over a patch, into a tile that is contiguous along
/// the rows.
void stageMatrix(Task &task, const Sweep &sweep, mlir::Value value,
                 const Patch &patch, const Tile &into);

} // namespace attn::cpu

#endif // ATTN_CPU_PANELS_STAGEDMATRICES_H
