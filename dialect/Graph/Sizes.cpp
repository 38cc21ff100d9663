#include "Graph/Sizes.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"

namespace attn {

llvm::hash_code hash_value(const SizeExpr &size) {
  return llvm::hash_value(size.str());
}

llvm::hash_code hash_value(const std::vector<SizeExpr> &sizes) {
  return llvm::hash_combine_range(sizes);
}

namespace graph {

SizeExpr substitute(const SizeExpr &size, const NamedSizes &values) {
  auto rebuildAtom = [&](const SizeExpr::Atom &atom) {
    if (atom.function != SizeExpr::Function::Symbol)
      return SizeExpr::apply(atom.function, substitute(atom.operands, values));
    auto found = values.find(atom.text);
    return found == values.end() ? SizeExpr::symbol(atom.text) : found->second;
  };
  auto rebuildTerm = [&](const SizeExpr::Term &term) {
    SizeExpr result = term.coefficient;
    for (const SizeExpr::Atom &atom : term.factors)
      result = result * rebuildAtom(atom);
    return result;
  };
  SizeExpr sum;
  for (const SizeExpr::Term &term : size.getTerms())
    sum = sum + rebuildTerm(term);
  return sum / rebuildTerm(size.getDivisor());
}

Shape substitute(llvm::ArrayRef<SizeExpr> shape, const NamedSizes &values) {
  Shape result;
  for (const SizeExpr &size : shape)
    result.push_back(substitute(size, values));
  return result;
}

std::string spellShape(llvm::ArrayRef<SizeExpr> shape) {
  auto texts = llvm::map_to_vector(shape, std::mem_fn(&SizeExpr::str));
  return "[" + llvm::join(texts, ",") + "]";
}

std::optional<std::string> whyNotAnExtent(const SizeExpr &size) {
  if (!size.isValid())
    return "a size is too large, or divides by zero or by a sum";
  if (size.symbols().empty() && size.asConstant().value_or(-1) < 0)
    return "a size must be whole and not negative, but this one is " +
           size.str();
  return std::nullopt;
}

/// The value of `unknown` that makes `formal` equal `actual`.
static std::optional<SizeExpr> solveLinear(const SizeExpr &formal,
                                           const SizeExpr &actual,
                                           const std::string &unknown,
                                           const NamedSizes &solved) {
  auto at = [&](const SizeExpr &x) {
    return substitute(formal, {{unknown, x}});
  };
  SizeExpr offset = at(0), slope = at(1) - offset;
  if (!slope.isValid() || offset + slope * SizeExpr::symbol(unknown) != formal)
    return std::nullopt;
  SizeExpr value =
      (actual - substitute(offset, solved)) / substitute(slope, solved);
  return value.isValid() ? std::optional(value) : std::nullopt;
}

NamedSizes solveSizes(llvm::ArrayRef<SizeExpr> formal,
                      llvm::ArrayRef<SizeExpr> actual) {
  NamedSizes solved;
  for (auto [size, value] : llvm::zip_equal(formal, actual))
    if (const std::string *symbol = size.asSymbol())
      solved.emplace(*symbol, value);

  for (bool progressed = true; progressed;) {
    progressed = false;
    for (auto [size, value] : llvm::zip_equal(formal, actual)) {
      std::set<std::string> unknowns = size.symbols();
      std::erase_if(unknowns,
                    [&](auto &name) { return solved.contains(name); });
      if (unknowns.size() != 1)
        continue;
      if (auto solution = solveLinear(size, value, *unknowns.begin(), solved))
        progressed = solved.emplace(*unknowns.begin(), *solution).second;
    }
  }
  return solved;
}

} // namespace graph
} // namespace attn
