#include "Graph/Sizes.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"

namespace attn {

llvm::hash_code hash_value(const Size &size) {
  return llvm::hash_value(size.str());
}

llvm::hash_code hash_value(const std::vector<Size> &sizes) {
  return llvm::hash_combine_range(sizes);
}

namespace graph {

Size substitute(const Size &size, const NamedSizes &values) {
  auto rebuildAtom = [&](const Size::Atom &atom) {
    if (atom.function != Size::Function::Symbol)
      return Size::apply(atom.function, substitute(atom.operands, values));
    auto found = values.find(atom.text);
    return found == values.end() ? Size::symbol(atom.text) : found->second;
  };
  auto rebuildTerm = [&](const Size::Term &term) {
    Size result = term.coefficient;
    for (const Size::Atom &atom : term.factors)
      result = result * rebuildAtom(atom);
    return result;
  };
  Size sum;
  for (const Size::Term &term : size.getTerms())
    sum = sum + rebuildTerm(term);
  return sum / rebuildTerm(size.getDivisor());
}

Shape substitute(llvm::ArrayRef<Size> shape, const NamedSizes &values) {
  Shape result;
  for (const Size &size : shape)
    result.push_back(substitute(size, values));
  return result;
}

std::string spellShape(llvm::ArrayRef<Size> shape) {
  auto texts = llvm::map_to_vector(shape, std::mem_fn(&Size::str));
  return "[" + llvm::join(texts, ",") + "]";
}

Size product(llvm::ArrayRef<Size> sizes) { return llvm::product_of(sizes); }

std::optional<std::string> whyNotAnExtent(const Size &size) {
  if (!size.isValid())
    return "a size is too large, or divides by zero or by a sum";
  if (size.symbols().empty() && size.asConstant().value_or(-1) < 0)
    return "a size must be whole and not negative, but this one is " +
           size.str();
  return std::nullopt;
}

/// The value of `unknown` that makes `formal` equal `actual`.
static std::optional<Size> solveLinear(const Size &formal, const Size &actual,
                                       const std::string &unknown,
                                       const NamedSizes &solved) {
  auto at = [&](const Size &x) { return substitute(formal, {{unknown, x}}); };
  Size offset = at(0), slope = at(1) - offset;
  if (!slope.isValid() || offset + slope * Size::symbol(unknown) != formal)
    return std::nullopt;
  Size value =
      (actual - substitute(offset, solved)) / substitute(slope, solved);
  return value.isValid() ? std::optional(value) : std::nullopt;
}

NamedSizes solveSizes(llvm::ArrayRef<Size> formal,
                      llvm::ArrayRef<Size> actual) {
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
