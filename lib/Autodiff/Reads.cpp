// Transposes a read into a sum, a shifted read, or failing those a scatter.

#include "Autodiff/Writer.h"

#include "attn/abi.h"

using namespace mlir;
using namespace attn::graph;

namespace attn::autodiff {

/// The index, the only one of `unknown` in it, at which `subscript` has the
/// given `value`, if it is that index shifted or mirrored. `known` has the
/// rest.
static std::optional<Formula> solve(const Formula &subscript,
                                    const Formula &value, uint32_t unknown,
                                    ArrayRef<Formula> known) {
  if (subscript.asIndex())
    return value;
  if (!subscript.isSum())
    return std::nullopt;
  bool isLeft = subscript[0].getIndices() & unknown;
  const Formula &own = subscript[!isLeft], &shift = subscript[isLeft];
  if (shift.getIndices() & unknown)
    return std::nullopt;
  Formula rest = shift.withIndices(known);
  return solve(own,
               subscript.is("+") ? value - rest
               : isLeft          ? value + rest
                                 : rest - value,
               unknown, known);
}

/// The indices that only add a short offset to a length, as the taps of a
/// convolution do.
static SmallVector<int64_t> findTaps(const Lengths &lengths,
                                     ArrayRef<Formula> subscripts,
                                     ArrayRef<SizeExpr> domain) {
  uint32_t areLengths = 0, taps = 0, others = 0;
  for (auto [axis, size] : llvm::enumerate(domain))
    areLengths |= lengths.isLength(size) ? bit(axis) : 0;
  for (const Formula &subscript : subscripts) {
    uint32_t used = subscript.getIndices();
    (llvm::has_single_bit(used & areLengths) ? taps : others) |= used;
  }
  return llvm::filter_to_vector(
      llvm::seq<int64_t>(std::ssize(domain)),
      [&](int64_t axis) { return taps & ~others & ~areLengths & bit(axis); });
}

/// For subscripts that use each index and never repeat a position: the term
/// that goes to each element of `shape`. One subscript after another gives an
/// index in terms of those before, or else is a condition on them. The `taps`
/// become further indices, after those of `shape`.
static std::optional<Formula> invert(const OpWriter &writer, Value terms,
                                     ArrayRef<Formula> subscripts,
                                     ArrayRef<SizeExpr> shape,
                                     ArrayRef<int64_t> taps) {
  if (llvm::any_of(subscripts, [&](const Formula &subscript) {
        return subscript.contains([&](const Formula &part) {
          return part.getTensor() &&
                 (writer.mayBeAbsent(part.getTensor()) ||
                  !llvm::all_of(part.getOperands(), [](auto &x) {
                    return x.asIndex().has_value();
                  }));
        });
      }))
    return std::nullopt;
  SmallVector<Formula> indices = allIndices(typeOf(terms).getRank());
  SmallVector<Formula> conditions;
  uint32_t solved = 0;
  for (auto [number, tap] : llvm::enumerate(taps)) {
    indices[tap] = Formula::index(shape.size() + number);
    solved |= bit(tap);
  }
  auto pending = llvm::to_vector(llvm::seq(subscripts.size()));
  auto takeUp = [&](size_t axis) {
    const Formula &subscript = subscripts[axis];
    uint32_t unknown = subscript.getIndices() & ~solved;
    if (unknown == 0) {
      conditions.push_back(
          equal(Formula::index(axis), subscript.withIndices(indices)));
      return true;
    }
    std::optional<Formula> index =
        llvm::has_single_bit(unknown)
            ? solve(subscript, Formula::index(axis), unknown, indices)
            : std::nullopt;
    if (!index)
      return false;
    solved |= unknown;
    indices[std::countr_zero(unknown)] = *index;
    const SizeExpr &extent = shapeOf(terms)[std::countr_zero(unknown)];
    if (!index->asIndex() || extent != shape[axis])
      conditions.append({*index >= 0, *index < extent});
    return true;
  };
  while (!pending.empty()) {
    size_t *next = llvm::find_if(pending, takeUp);
    if (next == pending.end())
      return std::nullopt;
    pending.erase(next);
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
  SmallVector<int64_t> taps =
      findTaps(analysis.lengths, position.getOperands(), domain.shape);
  std::optional<Formula> term;
  if (findUnused().empty() &&
      target.shape.size() + taps.size() <= ATTN_MAX_RANK)
    term = invert(*this, terms, position.getOperands(), target.shape, taps);
  if (term && taps.empty())
    return map(target, *term);
  if (term) {
    OpAxes all{getDefaultLabels(target.shape.size() + taps.size()).str(),
               target.shape};
    for (int64_t tap : taps)
      all.shape.push_back(domain.shape[tap]);
    return sum(all, map(all, *term),
               llvm::to_vector(llvm::seq<int64_t>(std::ssize(target.shape),
                                                  std::ssize(all.shape))));
  }
  return scatter(domain, terms, target.shape, position.getOperands());
}

} // namespace attn::autodiff
