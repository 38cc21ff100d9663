#ifndef ATTN_AUTODIFF_DERIVATIVE_H
#define ATTN_AUTODIFF_DERIVATIVE_H

#include <cstdint>

namespace attn {

/// The graphs that can be derived from a graph. docs/gradients.md gives their
/// signatures.
enum class Derivative : std::uint8_t {
  /// The results, and the gradients of the inputs.
  Gradient,
  /// The results, and the residuals that `Backward` takes.
  Forward,
  /// The gradients alone.
  Backward,
  /// The results and their tangents.
  Tangent
};

} // namespace attn

#endif // ATTN_AUTODIFF_DERIVATIVE_H
