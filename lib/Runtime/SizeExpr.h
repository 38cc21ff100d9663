#ifndef ATTN_RUNTIME_SIZEEXPR_H
#define ATTN_RUNTIME_SIZEEXPR_H

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace attn {

using SizeValues = std::map<std::string, int64_t, std::less<>>;

/// A symbolic extent such as `T`, `1 + X*Y` or `H/G`: a polynomial divided
/// exactly by one term. The form is canonical, so `G * (H/G) == H`.
class SizeExpr {
public:
  /// The symbol that stands for all leading axes as one.
  static constexpr const char *leading = "...";

  enum class Function { Symbol, FloorDiv, CeilDiv, CeilLog2, Min, Max };
  /// In the same order.
  static constexpr const char *functionNames[] = {
      "", "floordiv", "ceildiv", "ceillog2", "min", "max"};

  /// A symbol, or a function that the algebra does not look into.
  struct Atom {
    Function function;
    std::string text;
    std::vector<SizeExpr> operands;
    bool operator==(const Atom &other) const { return text == other.text; }
    auto operator<=>(const Atom &other) const { return text <=> other.text; }
  };
  struct Term {
    int64_t coefficient = 1;
    std::vector<Atom> factors;
    bool operator==(const Term &) const = default;
  };

  SizeExpr(int64_t constant = 0);
  static SizeExpr symbol(std::string name);
  static SizeExpr apply(Function function, std::vector<SizeExpr> operands);

  friend SizeExpr operator+(const SizeExpr &a, const SizeExpr &b);
  friend SizeExpr operator*(const SizeExpr &a, const SizeExpr &b);
  friend SizeExpr operator-(const SizeExpr &a, const SizeExpr &b) {
    return a + b * -1;
  }
  /// Exact division. Invalid unless `b` is one term, and not zero.
  friend SizeExpr operator/(const SizeExpr &a, const SizeExpr &b);
  bool operator==(const SizeExpr &) const = default;

  /// False after an overflow, an impossible division or runaway growth.
  bool isValid() const { return divisor.coefficient != 0; }
  std::optional<int64_t> asConstant() const;
  /// Null unless this is one bare symbol.
  const std::string *asSymbol() const;
  /// True if no values of the symbols make this negative.
  bool isNeverNegative() const;
  std::set<std::string> symbols() const;
  std::string str() const;

  /// Fails on a missing symbol, an overflow or an inexact division.
  std::optional<int64_t> evaluate(const SizeValues &values) const;

  const std::vector<Term> &getTerms() const { return terms; }
  const Term &getDivisor() const { return divisor; }
  SizeExpr getDenominator() const { return {{divisor}, {}}; }
  SizeExpr getNumerator() const { return {terms, {}}; }

private:
  friend class Archive;
  SizeExpr(std::vector<Term> terms, Term divisor);
  static SizeExpr invalid();

  std::vector<Term> terms;
  Term divisor;
};

} // namespace attn

#endif // ATTN_RUNTIME_SIZEEXPR_H
