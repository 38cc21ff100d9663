// Ties the letters and the `...` of an expression to the axes of its op.

#include "Graph/Expression.h"

using namespace mlir;

namespace attn::graph {

using Kind = Formula::Kind;

static bool isEllipsis(const Formula &subscript) {
  return subscript.getKind() == Kind::Ellipsis;
}

/// Lists the reads of tensors in `x`, from left to right.
static void findReads(const Formula &x, SmallVectorImpl<Formula> &reads) {
  if (x.getTensor())
    reads.push_back(x);
  for (const Formula &operand : x.getOperands())
    findReads(operand, reads);
}

/// Turns `%x` into `%x[b, t, d]`, and repeats a `...` among the subscripts once
/// for each axis that it matches. Each of those has that axis as its index.
static FailureOr<std::vector<Formula>>
expandSubscripts(Location loc, const Formula &read, const Labels &labels) {
  Value tensor = read.getTensor();
  size_t rank = typeOf(tensor).getRank(), most = labels.getLetters().size();
  std::vector<Formula> subscripts = read.getOperands();
  if (read.getKind() == Kind::Tensor && rank > 0) {
    if (rank > most || rank < most - labels.getEllipsisRank())
      return emitError(loc)
             << nameOf(tensor) << " has " << countAxes(rank)
             << " but the expression has " << most << "; give it subscripts";
    for (char letter : labels.getWritten())
      subscripts.emplace_back(Formula::Contents{
          letter == ellipsis ? Kind::Ellipsis : Kind::Letter, {}, {letter}});
  }

  size_t ellipses = llvm::count_if(subscripts, isEllipsis);
  if (ellipses > labels.hasEllipsis())
    return emitError(loc)
           << "subscripts may have one '...', and only if the pattern has one";
  size_t named = subscripts.size() - ellipses;
  if (rank < named || rank > named + ellipses * labels.getEllipsisRank())
    return emitError(loc) << nameOf(tensor) << " is " << typeOf(tensor).str()
                          << ", which does not take "
                          << (ellipses
                                  ? "these subscripts"
                                  : countOf(named, "subscript", "subscripts"));
  if (!ellipses)
    return subscripts;

  // As in NumPy, a shorter `...` lines up with the end of a longer one.
  auto place = subscripts.erase(llvm::find_if(subscripts, isEllipsis));
  unsigned axis = labels.getEllipsisStart() + labels.getEllipsisRank();
  for (size_t i = named; i < rank; ++i)
    place = subscripts.insert(
        place, Formula({.kind = Kind::Ellipsis, .indices = 1U << --axis}));
  return subscripts;
}

FailureOr<std::vector<Formula>>
IndexDomain::getSubscripts(Location loc, const Formula &read) const {
  FailureOr<std::vector<Formula>> all = expandSubscripts(loc, read, labels);
  if (failed(all))
    return failure();
  for (auto [subscript, size] :
       llvm::zip_equal(*all, shapeOf(read.getTensor()))) {
    unsigned axis = std::countr_zero(subscript.getIndices());
    // A rewrite may read part of an axis. A bare index would claim it all.
    if (subscript.asIndex() && size != shape[axis])
      subscript = call("+", subscript, 0);
    if (!isEllipsis(subscript))
      continue;
    if (size != shape[axis] && size != 1)
      return emitError(loc)
             << "an axis of '...' is " << shape[axis].str() << " here but "
             << size.str() << " in " << nameOf(read.getTensor());
    subscript = size == shape[axis] ? Formula::index(axis) : 0;
  }
  return all;
}

FailureOr<IndexDomain> IndexDomain::of(Location loc, StringRef pattern,
                                       Value tensor) {
  FailureOr<Labels> labels = Labels::of(loc, pattern, tensor);
  if (failed(labels))
    return failure();
  return IndexDomain{*labels, shapeOf(tensor)};
}

/// The most axes that `...` matches in any of the `reads`.
static size_t findEllipsisRank(ArrayRef<Formula> reads, const Labels &labels) {
  size_t most = 0;
  for (const Formula &read : reads) {
    size_t rank = typeOf(read.getTensor()).getRank();
    if (read.getKind() == Kind::Tensor)
      most = std::max(most, rank - std::min(rank, labels.getLetters().size()));
    else if (llvm::any_of(read.getOperands(), isEllipsis))
      most =
          std::max(most, rank - std::min(rank, read.getOperands().size() - 1));
  }
  return most;
}

FailureOr<IndexDomain> IndexDomain::infer(Location loc, StringRef pattern,
                                          const Formula &body,
                                          const NamedSizes &sizes) {
  SmallVector<Formula> reads;
  findReads(body, reads);
  FailureOr<Labels> labels = Labels::parse(loc, pattern, /*ellipsisRank=*/0);
  if (succeeded(labels))
    labels = Labels::parse(loc, pattern, findEllipsisRank(reads, *labels));
  if (failed(labels))
    return failure();

  // The first size wins; the verifier reports those that disagree with it.
  std::map<unsigned, SizeExpr> found;
  for (const auto &[name, size] : sizes) {
    FailureOr<int64_t> axis = labels->findAxis(loc, name);
    if (failed(axis))
      return failure();
    found[*axis] = size;
  }
  for (const Formula &read : reads) {
    auto subscripts = expandSubscripts(read.getLocOr(loc), read, *labels);
    if (failed(subscripts))
      return failure();
    for (auto [subscript, size] :
         llvm::zip_equal(*subscripts, shapeOf(read.getTensor()))) {
      if (subscript.getKind() == Kind::Letter)
        found.emplace(labels->getLetters().find(subscript.getName()), size);
      if (!isEllipsis(subscript))
        continue;
      unsigned axis = std::countr_zero(subscript.getIndices());
      if (found.emplace(axis, size).first->second == 1)
        found[axis] = size;
    }
  }

  IndexDomain domain{*labels, {}};
  for (auto [axis, letter] : llvm::enumerate(labels->getLetters())) {
    if (!found.contains(axis))
      return emitError(loc) << "nothing gives the size of axis '" << letter
                            << "'; add 'sizes (" << letter << " = ...)'";
    domain.shape.push_back(found[axis]);
  }
  return domain;
}

} // namespace attn::graph
