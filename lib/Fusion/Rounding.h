#ifndef ATTN_FUSION_ROUNDING_H
#define ATTN_FUSION_ROUNDING_H

#include "Kernel/Axes.h"

namespace attn::fusion {

/// Gives the floats that a kernel compares the same bits wherever they are
/// computed. Back ends fuse a product into a sum in some places and not in
/// others, and a maximum would then equal none of its terms.
///
/// Scores are left alone, since their dots round differently in each sweep.
void roundComparedProducts(const kernel::Axes &axes);

} // namespace attn::fusion

#endif // ATTN_FUSION_ROUNDING_H
