#include "Runtime/SizeExpr.h"

#include <algorithm>
#include <bit>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <iterator>
#include <limits>
#include <numeric>

namespace attn {
namespace {

using Term = SizeExpr::Term;
using Atoms = std::vector<SizeExpr::Atom>;

constexpr size_t maxTerms = 64;
constexpr size_t maxFactors = 32;
constexpr size_t maxAtomText = 4096;

/// A coefficient of zero reports a product that is too large.
Term multiply(const Term &a, const Term &b) {
  Term product;
  if (a.factors.size() + b.factors.size() > maxFactors ||
      __builtin_mul_overflow(a.coefficient, b.coefficient,
                             &product.coefficient) ||
      product.coefficient == std::numeric_limits<int64_t>::min())
    return {0, {}};
  std::ranges::merge(a.factors, b.factors, std::back_inserter(product.factors));
  return product;
}

void appendProducts(std::vector<Term> &sum, const std::vector<Term> &terms,
                    const Term &factor) {
  for (const Term &term : terms)
    sum.push_back(multiply(term, factor));
}

void cancel(Term &term, const Term &common) {
  Atoms rest;
  std::ranges::set_difference(term.factors, common.factors,
                              std::back_inserter(rest));
  term = {term.coefficient / common.coefficient, std::move(rest)};
}

std::string magnitudeText(const Term &term) {
  std::vector<std::string> parts;
  if (std::abs(term.coefficient) != 1 || term.factors.empty())
    parts.push_back(std::to_string(std::abs(term.coefficient)));
  for (const SizeExpr::Atom &atom : term.factors)
    parts.push_back(atom.text);
  return fmt::format("{}", fmt::join(parts, "*"));
}

std::optional<int64_t> evaluateAtom(const SizeExpr::Atom &atom,
                                    const SizeValues &values) {
  if (atom.function == SizeExpr::Function::Symbol) {
    auto found = values.find(atom.text);
    return found == values.end() ? std::nullopt : std::optional(found->second);
  }
  std::optional<int64_t> a = atom.operands.front().evaluate(values);
  std::optional<int64_t> b = atom.operands.back().evaluate(values);
  if (!a || !b)
    return std::nullopt;
  switch (atom.function) {
  case SizeExpr::Function::FloorDiv:
    return *b > 0 ? std::optional(*a / *b - (*a % *b < 0)) : std::nullopt;
  case SizeExpr::Function::CeilDiv:
    return *b > 0 ? std::optional(*a / *b + (*a % *b > 0)) : std::nullopt;
  case SizeExpr::Function::CeilLog2:
    return *a <= 1 ? 0 : std::bit_width(static_cast<uint64_t>(*a - 1));
  case SizeExpr::Function::Min:
    return std::min(*a, *b);
  default:
    return std::max(*a, *b);
  }
}

std::optional<int64_t> evaluateTerm(const Term &term,
                                    const SizeValues &values) {
  int64_t product = term.coefficient;
  for (const SizeExpr::Atom &atom : term.factors) {
    std::optional<int64_t> factor = evaluateAtom(atom, values);
    if (!factor || __builtin_mul_overflow(product, *factor, &product))
      return std::nullopt;
  }
  return product;
}

} // namespace

SizeExpr::SizeExpr(int64_t constant) {
  if (constant == std::numeric_limits<int64_t>::min())
    divisor.coefficient = 0;
  else if (constant != 0)
    terms.push_back({constant, {}});
}

SizeExpr::SizeExpr(std::vector<Term> sum, Term by) : divisor{0, {}} {
  auto failed = [](const Term &term) { return term.coefficient == 0; };
  if (failed(by) || std::ranges::any_of(sum, failed))
    return;

  std::map<Atoms, int64_t> coefficients;
  for (const Term &term : sum) {
    int64_t &total = coefficients[term.factors];
    if (__builtin_add_overflow(total, term.coefficient, &total) ||
        total == std::numeric_limits<int64_t>::min())
      return;
  }
  std::erase_if(coefficients, [](auto &entry) { return entry.second == 0; });
  if (coefficients.size() > maxTerms)
    return;

  Term common = by;
  for (const auto &[factors, coefficient] : coefficients) {
    terms.push_back({coefficient, factors});
    Atoms shared;
    std::ranges::set_intersection(common.factors, factors,
                                  std::back_inserter(shared));
    common = {std::gcd(common.coefficient, coefficient), std::move(shared)};
  }
  common.coefficient =
      std::abs(common.coefficient) * (by.coefficient < 0 ? -1 : 1);
  for (Term &term : terms)
    cancel(term, common);
  cancel(by, common);
  divisor = std::move(by);
  // Written as people write: `T - Q`, `X*Y + 1`.
  std::ranges::sort(terms, {}, [](const Term &term) {
    return std::tuple<bool, bool, const Atoms &>(
        term.coefficient < 0, term.factors.empty(), term.factors);
  });
}

SizeExpr SizeExpr::invalid() { return {{}, {0, {}}}; }

SizeExpr SizeExpr::symbol(std::string name) {
  return {{{1, {{Function::Symbol, std::move(name), {}}}}}, {}};
}

SizeExpr SizeExpr::apply(Function function, std::vector<SizeExpr> operands) {
  if (!std::ranges::all_of(operands, &SizeExpr::isValid))
    return invalid();
  std::vector<std::string> texts;
  std::ranges::transform(operands, std::back_inserter(texts), &SizeExpr::str);
  Atom atom{function,
            fmt::format("{}({})", functionNames[static_cast<int>(function)],
                        fmt::join(texts, ", ")),
            std::move(operands)};
  if (atom.text.size() > maxAtomText)
    return invalid();
  SizeExpr size({{1, {std::move(atom)}}}, {});
  if (!size.symbols().empty())
    return size;
  std::optional<int64_t> constant = size.evaluate({});
  return constant ? SizeExpr(*constant) : invalid();
}

SizeExpr operator+(const SizeExpr &a, const SizeExpr &b) {
  std::vector<Term> sum;
  appendProducts(sum, a.terms, b.divisor);
  appendProducts(sum, b.terms, a.divisor);
  return {std::move(sum), multiply(a.divisor, b.divisor)};
}

SizeExpr operator*(const SizeExpr &a, const SizeExpr &b) {
  std::vector<Term> sum;
  for (const Term &term : b.terms)
    appendProducts(sum, a.terms, term);
  return {std::move(sum), multiply(a.divisor, b.divisor)};
}

SizeExpr operator/(const SizeExpr &a, const SizeExpr &b) {
  if (b.terms.size() != 1)
    return SizeExpr::invalid();
  return a * SizeExpr({b.divisor}, b.terms.front());
}

std::optional<int64_t> SizeExpr::asConstant() const { return evaluate({}); }

const std::string *SizeExpr::asSymbol() const {
  if (terms.size() != 1 || terms[0].coefficient != 1 ||
      terms[0].factors.size() != 1 || divisor != Term{})
    return nullptr;
  const Atom &atom = terms[0].factors[0];
  return atom.function == Function::Symbol ? &atom.text : nullptr;
}

bool SizeExpr::isNeverNegative() const {
  auto atomIsSafe = [](const Atom &atom) {
    return atom.function == Function::CeilLog2 ||
           std::ranges::all_of(atom.operands, &SizeExpr::isNeverNegative);
  };
  auto termIsSafe = [&](const Term &term) {
    return term.coefficient > 0 &&
           std::ranges::all_of(term.factors, atomIsSafe);
  };
  return termIsSafe(divisor) && std::ranges::all_of(terms, termIsSafe);
}

std::set<std::string> SizeExpr::symbols() const {
  std::set<std::string> names;
  auto collect = [&](const Term &term) {
    for (const Atom &atom : term.factors) {
      if (atom.function == Function::Symbol)
        names.insert(atom.text);
      for (const SizeExpr &operand : atom.operands)
        names.merge(operand.symbols());
    }
  };
  std::ranges::for_each(terms, collect);
  collect(divisor);
  return names;
}

std::string SizeExpr::str() const {
  std::string text = terms.empty() ? "0" : "";
  for (const Term &term : terms) {
    if (term.coefficient < 0)
      text += text.empty() ? "-" : " - ";
    else if (!text.empty())
      text += " + ";
    text += magnitudeText(term);
  }
  if (divisor == Term{})
    return text;
  std::string by = magnitudeText(divisor);
  bool isProduct = divisor.factors.size() + (divisor.coefficient != 1) > 1;
  return (terms.size() > 1 ? "(" + text + ")" : text) + "/" +
         (isProduct ? "(" + by + ")" : by);
}

std::optional<int64_t> SizeExpr::evaluate(const SizeValues &values) const {
  int64_t sum = 0;
  for (const Term &term : terms) {
    std::optional<int64_t> value = evaluateTerm(term, values);
    if (!value || __builtin_add_overflow(sum, *value, &sum))
      return std::nullopt;
  }
  std::optional<int64_t> by = evaluateTerm(divisor, values);
  if (!isValid() || !by || *by < 0)
    return std::nullopt;
  // Nothing splits into any number of empty groups.
  if (sum == 0)
    return 0;
  return *by != 0 && sum % *by == 0 ? std::optional(sum / *by) : std::nullopt;
}

} // namespace attn
