#ifndef ATTN_SPAN_H
#define ATTN_SPAN_H

#include <initializer_list>
#include <span>

namespace attn {

/// A read-only std::span that a braced list also converts to. The list lives
/// only to the end of its statement, so use this for parameters.
template <typename T>
struct Span : std::span<const T> {
  using std::span<const T>::span;
  Span() = default;
  Span(std::span<const T> items) : std::span<const T>(items) {}
  Span(std::initializer_list<T> items)
      : std::span<const T>(items.begin(), items.size()) {}
};

} // namespace attn

#endif // ATTN_SPAN_H
