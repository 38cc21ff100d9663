#include "Graph/IndexSpace.h"

#include "Graph/GraphOps.h"
#include "Graph/Pattern.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace attn::graph {
namespace {

/// Builds an index space in three steps: the labels of the operands, their
/// sizes, and the labels of the result.
class Resolver {
public:
  Resolver(Location loc, StringRef pattern, ValueRange tensors, bool broadcast)
      : loc(loc), pattern(pattern), tensors(tensors), broadcast(broadcast) {}

  LogicalResult readOperands(StringRef text);
  LogicalResult findSizes(const NamedSizes &given);
  LogicalResult readResult(std::optional<StringRef> text);

  IndexSpace space;

private:
  unsigned getOrAddLabel(char name);
  IndexSpace::Axes labelAxes(const PatternTerm &term, size_t ellipsisRank);
  bool isKnown(unsigned label) const { return origins.contains(label); }
  std::string describe(ArrayRef<unsigned> axis) const;
  LogicalResult solveAxis(IndexSpace::Axis &axis, const SizeExpr &size,
                          Value tensor);

  Location loc;
  StringRef pattern;
  ValueRange tensors;
  bool broadcast;
  std::string ellipsisLetters;
  /// Where each label that has a size got it from.
  std::map<unsigned, std::string> origins;
};

} // namespace

unsigned Resolver::getOrAddLabel(char name) {
  for (auto [index, label] : llvm::enumerate(space.labels))
    if (label.name == name)
      return index;
  space.labels.push_back({name, SizeExpr()});
  return space.labels.size() - 1;
}

IndexSpace::Axes Resolver::labelAxes(const PatternTerm &term,
                                     size_t ellipsisRank) {
  // As in NumPy, a shorter `...` lines up with the end of a longer one.
  StringRef hidden = StringRef(ellipsisLetters).take_back(ellipsisRank);
  IndexSpace::Axes axes;
  for (const PatternAxis &axis : term) {
    if (axis.isGroup)
      axes.emplace_back();
    for (const char &letter : axis.letters)
      for (char name : letter == ellipsis ? hidden : StringRef(&letter, 1))
        (axis.isGroup ? axes.back() : axes.emplace_back())
            .push_back(getOrAddLabel(name));
  }
  return axes;
}

LogicalResult Resolver::readOperands(StringRef text) {
  SmallVector<StringRef> texts;
  text.split(texts, ',');
  if (texts.size() != tensors.size())
    return emitError(loc) << "the pattern describes "
                          << countOf(texts.size(), "operand", "operands")
                          << " but the op has " << tensors.size();

  SmallVector<PatternTerm> terms;
  SmallVector<size_t> ellipsisRanks;
  for (auto [termText, tensor] : llvm::zip_equal(texts, tensors)) {
    FailureOr<PatternTerm> term = parseTerm(loc, termText);
    if (failed(term))
      return failure();
    for (const PatternAxis &axis : *term)
      if (axis.isGroup && StringRef(axis.letters).contains(ellipsis))
        return emitError(loc) << "'...' can be in a group only in the result";
    FailureOr<size_t> ellipsisRank = matchRank(loc, *term, tensor);
    if (failed(ellipsisRank))
      return failure();
    terms.push_back(*term);
    ellipsisRanks.push_back(*ellipsisRank);
  }

  FailureOr<std::string> unused =
      takeUnusedLetters(loc, *llvm::max_element(ellipsisRanks), pattern);
  if (failed(unused))
    return failure();
  ellipsisLetters = *unused;
  for (auto [term, ellipsisRank] : llvm::zip_equal(terms, ellipsisRanks))
    space.operands.push_back(labelAxes(term, ellipsisRank));
  return success();
}

static std::string spell(const IndexSpace &space, ArrayRef<unsigned> axis) {
  std::string text;
  for (unsigned label : axis)
    text += space.labels[label].name;
  return axis.size() == 1 ? text : "(" + text + ")";
}

std::string Resolver::describe(ArrayRef<unsigned> axis) const {
  std::string text = spell(space, axis);
  return StringRef(ellipsisLetters).contains(text) ? "an axis of '...'"
                                                   : "axis '" + text + "'";
}

/// Sizes the one label of `axis` that is not yet known, or else checks it.
LogicalResult Resolver::solveAxis(IndexSpace::Axis &axis, const SizeExpr &size,
                                  Value tensor) {
  SizeExpr known = 1;
  std::optional<unsigned> unknown;
  for (unsigned label : axis) {
    if (isKnown(label))
      known = known * space.labels[label].size;
    else
      unknown = label;
  }

  if (unknown) {
    SizeExpr quotient = size / known;
    if (whyNotAnExtent(quotient))
      return emitError(loc)
             << describe(axis) << " of " << nameOf(tensor) << " is "
             << size.str() << ", which cannot be divided by " << known.str();
    space.labels[*unknown].size = quotient;
    origins[*unknown] = nameOf(tensor);
  } else if (known != size && broadcast && size == 1 && axis.size() == 1) {
    axis.clear();
  } else if (known != size) {
    return emitError(loc) << describe(axis) << " is " << known.str()
                          << (axis.size() == 1 ? " in " + origins[axis[0]] : "")
                          << " but " << size.str() << " in " << nameOf(tensor);
  }
  return success();
}

LogicalResult Resolver::findSizes(const NamedSizes &given) {
  for (const auto &[name, size] : given) {
    if (name.size() != 1 || !llvm::isAlpha(name[0]) || !pattern.contains(name))
      return emitError(loc)
             << '"' << pattern << "\" has no axis '" << name << "'";
    if (std::optional<std::string> reason = whyNotAnExtent(size))
      return emitError(loc) << *reason;
    unsigned label = getOrAddLabel(name[0]);
    space.labels[label].size = size;
    origins[label] = "'sizes'";
  }

  struct SizedAxis {
    IndexSpace::Axis *axis;
    const SizeExpr *size;
    Value tensor;
  };
  // An axis that may broadcast must not be the first to size its label.
  SmallVector<SizedAxis> pending;
  for (bool isOne : {false, true})
    for (auto [axes, tensor] : llvm::zip_equal(space.operands, tensors))
      for (auto [axis, size] : llvm::zip_equal(axes, shapeOf(tensor)))
        if ((size == 1) == isOne)
          pending.push_back({&axis, &size, tensor});

  while (!pending.empty()) {
    // Groups come last, since dividing by a size can fail.
    auto *next = llvm::find_if(pending, [](const SizedAxis &equation) {
      return equation.axis->size() == 1;
    });
    if (next == pending.end())
      next = llvm::find_if(pending, [&](const SizedAxis &equation) {
        auto isUnknown = [&](unsigned label) { return !isKnown(label); };
        return llvm::count_if(*equation.axis, isUnknown) < 2;
      });
    if (next == pending.end())
      return emitError(loc)
             << "cannot tell how to split " << describe(*pending[0].axis)
             << " of " << nameOf(pending[0].tensor)
             << "; give all but one of its labels in 'sizes'";
    if (failed(solveAxis(*next->axis, *next->size, next->tensor)))
      return failure();
    pending.erase(next);
  }
  return success();
}

LogicalResult Resolver::readResult(std::optional<StringRef> text) {
  // NumPy's rule: `...`, then the letters that occur once, in order.
  std::string implicit = "...";
  for (char letter = 'A'; letter <= 'z'; ++letter)
    if (llvm::isAlpha(letter) && pattern.count(letter) == 1)
      implicit += letter;

  StringRef written = text.value_or(implicit);
  FailureOr<PatternTerm> term = parseTerm(loc, written);
  if (failed(term))
    return failure();
  if (!ellipsisLetters.empty() && !written.contains(ellipsis))
    return emitError(loc) << "the result must keep the operands' '...'";
  space.result = labelAxes(*term, ellipsisLetters.size());

  for (unsigned label : labelsIn(space.result)) {
    if (written.count(space.labels[label].name) > 1)
      return emitError(loc)
             << "the result names " << describe(label) << " twice";
    if (!isKnown(label))
      return emitError(loc)
             << describe(label) << " of the result is in no operand";
  }
  return success();
}

FailureOr<IndexSpace> IndexSpace::resolve(Location loc, StringRef pattern,
                                          ValueRange operands,
                                          const NamedSizes &sizes,
                                          bool broadcast) {
  auto [left, right] = pattern.split("->");
  Resolver resolver(loc, pattern, operands, broadcast);
  if (failed(resolver.readOperands(left)) ||
      failed(resolver.findSizes(sizes)) ||
      failed(resolver.readResult(pattern.contains("->") ? std::optional(right)
                                                        : std::nullopt)))
    return failure();
  return std::move(resolver.space);
}

SmallVector<unsigned> labelsIn(const IndexSpace::Axes &axes) {
  SmallVector<unsigned> labels;
  for (const IndexSpace::Axis &axis : axes)
    labels.append(axis);
  return labels;
}

LabelSet collectLabels(const IndexSpace::Axes &axes) {
  LabelSet labels = 0;
  for (const IndexSpace::Axis &axis : axes)
    for (unsigned label : axis)
      labels |= bit(label);
  return labels;
}

bool repeatsLabel(const IndexSpace::Axes &axes) {
  return std::ssize(labelsIn(axes)) != llvm::popcount(collectLabels(axes));
}

SmallVector<unsigned> IndexSpace::getSummedLabels() const {
  SmallVector<unsigned> kept = labelsIn(result);
  return llvm::filter_to_vector(
      llvm::seq<unsigned>(labels.size()),
      [&](unsigned label) { return !llvm::is_contained(kept, label); });
}

Shape IndexSpace::getShape(const Axes &axes) const {
  Shape shape(axes.size(), 1);
  for (auto [size, axis] : llvm::zip_equal(shape, axes))
    for (unsigned label : axis)
      size = size * labels[label].size;
  return shape;
}

NamedSizes IndexSpace::getNeededSizes() const {
  LabelSet used = collectLabels(result), alone = 0;
  for (const Axes &axes : operands)
    for (const Axis &axis : axes)
      (axis.size() == 1 ? alone : used) |= collectLabels({axis});
  NamedSizes sizes;
  for (auto [position, label] : llvm::enumerate(labels))
    if (used & ~alone & bit(position))
      sizes.emplace(std::string{label.name}, label.size);
  return sizes;
}

std::string IndexSpace::str() const {
  auto spellAxes = [&](const Axes &axes) {
    std::string text;
    for (const Axis &axis : axes)
      text += spell(*this, axis);
    return text;
  };
  return llvm::join(llvm::map_to_vector(operands, spellAxes), ",") + "->" +
         spellAxes(result);
}

} // namespace attn::graph
