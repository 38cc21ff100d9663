// Transposes a read into a sum, a shifted read, or failing those a scatter.

#include "Autodiff/Writer.h"

using namespace mlir;
using namespace attn::graph;

namespace attn::autodiff {

/// The index at which `subscript` has the given `value`, if it is that index
/// shifted or mirrored.
static std::optional<Formula> solve(const Formula &subscript,
                                    const Formula &value) {
  if (subscript.asIndex())
    return value;
  if (!(subscript.is("+") || subscript.is("-")) ||
      (subscript[0].getIndices() && subscript[1].getIndices()))
    return std::nullopt;
  const Formula &left = subscript[0], &right = subscript[1];
  if (subscript.is("+"))
    return left.getIndices() ? solve(left, value - right)
                             : solve(right, value - left);
  return left.getIndices() ? solve(left, value + right)
                           : solve(right, left - value);
}

/// For subscripts that use each index and never repeat a position: the term
/// that goes to each element of `shape`.
static std::optional<Formula> invert(Value terms, ArrayRef<Formula> subscripts,
                                     ArrayRef<SizeExpr> shape) {
  SmallVector<Formula> indices = allIndices(typeOf(terms).getRank());
  SmallVector<Formula> conditions;
  uint32_t solved = 0;
  for (auto [axis, subscript] : llvm::enumerate(subscripts)) {
    uint32_t used = subscript.getIndices();
    if ((used & solved) || subscript.contains([](const Formula &part) {
          return static_cast<bool>(part.getTensor());
        }))
      return std::nullopt;
    solved |= used;
    if (used == 0) {
      conditions.push_back(equal(Formula::index(axis), subscript));
      continue;
    }
    std::optional<Formula> index = solve(subscript, Formula::index(axis));
    if (!index)
      return std::nullopt;
    indices[std::countr_zero(used)] = *index;
    const SizeExpr &extent = shapeOf(terms)[std::countr_zero(used)];
    if (!index->asIndex() || extent != shape[axis])
      conditions.append({*index >= 0, *index < extent});
  }
  return where(conditions, Formula::read(terms, indices));
}

Value OpWriter::sumInto(OpAxes domain, Value terms, const Formula &read) {
  Formula position = read;
  auto findUnused = [&] {
    return llvm::filter_to_vector(
        llvm::seq<int64_t>(std::ssize(domain.shape)),
        [&](int64_t axis) { return !(position.getIndices() >> axis & 1); });
  };
  auto sumOver = [&](ArrayRef<int64_t> axes) {
    terms = sum(domain, terms, axes);
    SmallVector<Formula> renumbered;
    size_t next = 0;
    for (int64_t axis = 0; axis < std::ssize(domain.shape); ++axis)
      renumbered.push_back(
          llvm::is_contained(axes, axis) ? 0 : Formula::index(next++));
    position = position.withIndices(renumbered);
    domain = domain.without(axes);
  };

  // A sweep that keeps both sides of its matrix can sum only by scattering.
  if (analysis.findColumns(terms).empty() ||
      !analysis.findColumns(terms, findUnused()).empty())
    sumOver(findUnused());

  OpAxes target = OpAxes::of(read.getTensor());
  if (findUnused().empty())
    if (auto term = invert(terms, position.getOperands(), target.shape))
      return map(target, *term);
  return scatter(domain, terms, target.shape, position.getOperands());
}

} // namespace attn::autodiff
