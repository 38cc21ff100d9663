#ifndef ATTN_REFERENCE_SAMPLE_H
#define ATTN_REFERENCE_SAMPLE_H

#include <cstdint>
#include <vector>

namespace attn::reference {

/// A mask's -1e30, however it was rounded, would hide every other error if it
/// set the scale of a comparison.
inline bool isFill(double value) { return value <= -1e29; }

/// The largest finite element of a result, and the largest `Flagged::terms`.
struct Magnitudes {
  double result = 0, terms = 0;
};

/// Some rows of one result, which run along its last axis, or else single
/// elements. It has none if even one costs too much.
struct Sample {
  /// Each element's offset in the result's view, and its value as stored there.
  std::vector<int64_t> offsets;
  std::vector<double> values;
  Magnitudes magnitudes;
};

} // namespace attn::reference

#endif // ATTN_REFERENCE_SAMPLE_H
