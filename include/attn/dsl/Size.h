#ifndef ATTN_DSL_SIZE_H
#define ATTN_DSL_SIZE_H

#include "attn/dsl/Location.h"

#include <array>
#include <concepts>
#include <cstdint>
#include <memory>
#include <string>

namespace attn {
class SizeExpr;
} // namespace attn

namespace attn::dsl {

/// The extent of an axis: a name, a constant, or arithmetic on those.
class Size {
public:
  Size(const char *name, Location where = Location::here());
  template <std::integral T>
  Size(T constant) : Size(fromConstant(constant)) {}
  /// `...`: any number of leading axes, which the graph sees as one.
  static Size leading();

  /// `H | 1`: an axis that the caller may pass with size 1.
  Size operator|(int one) const;
  bool mayBroadcast() const { return broadcasts; }
  /// As the language writes it. Equal sizes have the same text.
  std::string text() const;

  /// For attn's own use: the type is not public.
  explicit Size(const attn::SizeExpr &formula);
  const attn::SizeExpr &getFormula() const { return *formula; }

private:
  static Size fromConstant(std::int64_t constant);

  std::shared_ptr<const attn::SizeExpr> formula;
  bool broadcasts = false;
};

Size operator+(const Size &a, const Size &b);
Size operator-(const Size &a, const Size &b);
Size operator*(const Size &a, const Size &b);
/// Exact division: a call for which it leaves a remainder is refused.
Size operator/(const Size &a, const Size &b);
Size floordiv(const Size &a, const Size &b);
Size ceildiv(const Size &a, const Size &b);
Size ceillog2(const Size &a);
Size min(const Size &a, const Size &b);
Size max(const Size &a, const Size &b);

/// `auto [B, T] = sizes({"B", "T"});`
template <std::size_t N>
std::array<Size, N> sizes(const Size (&list)[N]) {
  return std::to_array(list);
}

} // namespace attn::dsl

#endif // ATTN_DSL_SIZE_H
