// Ties the letters and the `...` of an expression to the axes of its op.

#include "Graph/Expression.h"
#include "Graph/GraphOps.h"

using namespace mlir;

namespace attn::graph {

using Kind = Expression::Kind;

static bool isEllipsis(const Expression &subscript) {
  return subscript.kind == Kind::Ellipsis;
}

/// Visits the tensors that `expression` reads, from left to right.
static void forEachRead(const Expression &expression,
                        function_ref<void(const Expression &)> visit) {
  if (expression.tensor)
    visit(expression);
  for (const Expression &operand : expression.operands)
    forEachRead(operand, visit);
}

/// Turns `%x` into `%x[b, t, d]`.
static LogicalResult spellSubscripts(Expression &read, const Labels &labels) {
  read.kind = Kind::Element;
  size_t rank = typeOf(read.tensor).getRank();
  if (rank == 0)
    return success();
  size_t most = labels.getLetters().size();
  if (rank > most || rank < most - labels.getEllipsisRank())
    return emitError(read.loc)
           << nameOf(read.tensor) << " has " << countAxes(rank)
           << " but the expression has " << most << "; give it subscripts";
  for (char letter : labels.getWritten())
    read.operands.push_back({letter == ellipsis ? Kind::Ellipsis : Kind::Index,
                             read.loc,
                             {letter}});
  return success();
}

/// Repeats a `...` among the subscripts once for each axis that it matches.
static LogicalResult expandEllipsis(Expression &read, const Labels &labels) {
  std::vector<Expression> &subscripts = read.operands;
  size_t ellipses = llvm::count_if(subscripts, isEllipsis);
  if (ellipses > labels.hasEllipsis())
    return emitError(read.loc)
           << "subscripts may have one '...', and only if the pattern has one";
  size_t rank = typeOf(read.tensor).getRank();
  size_t named = subscripts.size() - ellipses;
  if (rank < named || rank > named + ellipses * labels.getEllipsisRank())
    return emitError(read.loc)
           << nameOf(read.tensor) << " is " << typeOf(read.tensor).str()
           << ", which does not take "
           << (ellipses ? "these subscripts"
                        : countOf(named, "subscript", "subscripts"));
  if (!ellipses)
    return success();

  // As in NumPy, a shorter `...` lines up with the end of a longer one.
  auto place = subscripts.erase(llvm::find_if(subscripts, isEllipsis));
  unsigned axis = labels.getEllipsisStart() + labels.getEllipsisRank();
  for (size_t i = named; i < rank; ++i)
    place = subscripts.insert(
        place, {.kind = Kind::Ellipsis, .loc = read.loc, .axis = --axis});
  return success();
}

LogicalResult IndexDomain::resolve(Expression &expression) const {
  if (expression.kind == Kind::Index) {
    FailureOr<int64_t> axis = labels.findAxis(expression.loc, expression.name);
    if (failed(axis))
      return failure();
    expression.axis = *axis;
  }
  if (expression.kind == Kind::Tensor &&
      failed(spellSubscripts(expression, labels)))
    return failure();
  if (expression.kind == Kind::Element &&
      failed(expandEllipsis(expression, labels)))
    return failure();
  return success(llvm::all_of(expression.operands, [&](Expression &operand) {
    return succeeded(resolve(operand));
  }));
}

FailureOr<IndexDomain> IndexDomain::of(Location loc, StringRef pattern,
                                       Value tensor) {
  FailureOr<Labels> labels = Labels::of(loc, pattern, tensor);
  if (failed(labels))
    return failure();
  return IndexDomain{*labels, shapeOf(tensor)};
}

/// The most axes that `...` matches in any tensor that `body` reads.
static size_t findEllipsisRank(const Expression &body, const Labels &labels) {
  size_t most = 0;
  forEachRead(body, [&](const Expression &read) {
    size_t rank = typeOf(read.tensor).getRank();
    if (read.kind == Kind::Tensor)
      most = std::max(most, rank - std::min(rank, labels.getLetters().size()));
    else if (llvm::any_of(read.operands, isEllipsis))
      most = std::max(most, rank - std::min(rank, read.operands.size() - 1));
  });
  return most;
}

FailureOr<IndexDomain> IndexDomain::infer(Location loc, StringRef pattern,
                                          Expression body,
                                          const NamedSizes &sizes) {
  FailureOr<Labels> labels = Labels::parse(loc, pattern, /*ellipsisRank=*/0);
  if (succeeded(labels))
    labels = Labels::parse(loc, pattern, findEllipsisRank(body, *labels));
  if (failed(labels))
    return failure();
  IndexDomain domain{*labels, {}};
  if (failed(domain.resolve(body)))
    return failure();

  // The first size wins; the verifier reports those that disagree with it.
  std::map<unsigned, Size> found;
  for (const auto &[name, size] : sizes) {
    FailureOr<int64_t> axis = labels->findAxis(loc, name);
    if (failed(axis))
      return failure();
    found[*axis] = size;
  }
  forEachRead(body, [&](const Expression &read) {
    for (auto [subscript, size] :
         llvm::zip_equal(read.operands, shapeOf(read.tensor))) {
      if (subscript.kind != Kind::Index && !isEllipsis(subscript))
        continue;
      Size &known = found.emplace(subscript.axis, size).first->second;
      if (isEllipsis(subscript) && known == 1)
        known = size;
    }
  });

  for (auto [axis, letter] : llvm::enumerate(labels->getLetters())) {
    if (!found.contains(axis))
      return emitError(loc) << "nothing gives the size of axis '" << letter
                            << "'; add 'sizes (" << letter << " = ...)'";
    domain.shape.push_back(found[axis]);
  }
  return domain;
}

} // namespace attn::graph
