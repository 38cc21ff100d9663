#ifndef ATTN_REFERENCE_SAMPLE_H
#define ATTN_REFERENCE_SAMPLE_H

#include <cstdint>
#include <vector>

namespace attn::reference {

/// Some rows of one result, which run along its last axis. It has none if even
/// one costs too much.
struct Sample {
  /// Each element's offset in the result's view, and its value as stored there.
  std::vector<int64_t> offsets;
  std::vector<double> values;
};

} // namespace attn::reference

#endif // ATTN_REFERENCE_SAMPLE_H
