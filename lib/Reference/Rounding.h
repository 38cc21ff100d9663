#ifndef ATTN_REFERENCE_ROUNDING_H
#define ATTN_REFERENCE_ROUNDING_H

#include "Graph/GraphOps.h"

namespace attn::reference {

/// For each result of a call, the least precise float type that compiled code
/// may round it to on the way, or at the end. That is the coarsest among:
///
///   - its own type, and those of the casts and updates that it comes through;
///   - the factors of the einsums that it comes from, or if there are none, the
///     inputs. So a 16-bit bias on f32 scores does not count.
std::vector<DType> findCoarsestTypes(graph::GraphOp graph,
                                     const Specialization &specialization);

} // namespace attn::reference

#endif // ATTN_REFERENCE_ROUNDING_H
