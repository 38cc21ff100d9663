#include "Graph/Pattern.h"

#include "Graph/GraphOps.h"
#include "attn/abi.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace attn::graph {

static constexpr StringLiteral alphabet =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

FailureOr<PatternTerm> parseTerm(Location loc, StringRef text) {
  auto malformed = [&] { return emitError(loc) << '"' << text << "\" has "; };
  if (text.count("...") > 1)
    return malformed() << "more than one '...'";
  PatternTerm term;
  bool inGroup = false;
  for (StringRef rest = text.ltrim(); !rest.empty(); rest = rest.ltrim()) {
    char next = rest.front();
    bool isEllipsis = rest.starts_with("...");
    rest = rest.drop_front(isEllipsis ? 3 : 1);
    if (isEllipsis || llvm::isAlpha(next)) {
      (inGroup ? term.back() : term.emplace_back()).letters += next;
    } else if (next == (inGroup ? ')' : '(')) {
      inGroup = !inGroup;
      if (inGroup)
        term.push_back({"", /*isGroup=*/true});
    } else {
      return malformed() << "an unexpected '" << next
                         << "'; an axis is a letter, '...' or a group of "
                            "letters in parentheses";
    }
  }
  if (inGroup)
    return malformed() << "a '(' that is not closed";
  if (term.size() > ATTN_MAX_RANK + 1)
    return malformed() << "more than the limit of " << countAxes(ATTN_MAX_RANK);
  return term;
}

FailureOr<size_t> matchRank(Location loc, const PatternTerm &term,
                            Value tensor) {
  bool isOpen = llvm::any_of(term, std::mem_fn(&PatternAxis::isEllipsis));
  size_t named = term.size() - isOpen, rank = typeOf(tensor).getRank();
  if (isOpen ? rank >= named : rank == named)
    return rank - named;
  return emitError(loc) << "the pattern names " << countAxes(named) << " but "
                        << nameOf(tensor) << " has " << rank << ": it is "
                        << typeOf(tensor).str();
}

FailureOr<std::string> takeUnusedLetters(Location loc, size_t count,
                                         StringRef used) {
  std::string unused;
  llvm::copy_if(alphabet, std::back_inserter(unused),
                [&](char letter) { return !used.contains(letter); });
  if (unused.size() < count)
    return emitError(loc) << "the pattern needs more than the limit of "
                          << alphabet.size() << " labels";
  return unused.substr(0, count);
}

StringRef getDefaultLabels(size_t rank) { return alphabet.take_front(rank); }

/// The letters of a pattern that may neither group nor repeat them.
static FailureOr<std::string> parseLetters(Location loc, StringRef pattern) {
  FailureOr<PatternTerm> term = parseTerm(loc, pattern);
  if (failed(term))
    return failure();
  std::string letters;
  for (const PatternAxis &axis : *term) {
    if (axis.isGroup)
      return emitError(loc) << "only einsum and rearrange can group axes";
    if (StringRef(letters).contains(axis.letters))
      return emitError(loc) << '"' << pattern << "\" names axis '"
                            << axis.letters << "' twice";
    letters += axis.letters;
  }
  return letters;
}

FailureOr<Labels> Labels::parse(Location loc, StringRef pattern,
                                size_t ellipsisRank) {
  FailureOr<std::string> written = parseLetters(loc, pattern);
  FailureOr<std::string> unused =
      failed(written) ? written
                      : takeUnusedLetters(loc, ellipsisRank, *written);
  if (failed(unused))
    return failure();
  Labels labels;
  labels.pattern = pattern;
  labels.letters = labels.written = *written;
  if (labels.hasEllipsis())
    labels.letters.replace(labels.getEllipsisStart(), 1, *unused);
  return labels;
}

FailureOr<Labels> Labels::of(Location loc, StringRef pattern, Value tensor) {
  if (failed(parseLetters(loc, pattern)))
    return failure();
  FailureOr<size_t> ellipsisRank =
      matchRank(loc, *parseTerm(loc, pattern), tensor);
  if (failed(ellipsisRank))
    return failure();
  return parse(loc, pattern, *ellipsisRank);
}

FailureOr<SmallVector<int64_t>> Labels::findAxes(Location loc,
                                                 StringRef names) const {
  FailureOr<std::string> wanted = parseLetters(loc, names);
  if (failed(wanted))
    return failure();
  SmallVector<int64_t> axes;
  for (char name : *wanted) {
    if (!getWritten().contains(name))
      return emitError(loc)
             << '"' << pattern << "\" has no axis '"
             << (name == ellipsis ? "..." : std::string{name}) << "'";
    if (name != ellipsis)
      axes.push_back(letters.find(name));
    else
      for (size_t i = 0; i < getEllipsisRank(); ++i)
        axes.push_back(getEllipsisStart() + i);
  }
  llvm::sort(axes);
  return axes;
}

FailureOr<int64_t> Labels::findAxis(Location loc, StringRef name) const {
  FailureOr<SmallVector<int64_t>> axes = findAxes(loc, name);
  if (failed(axes))
    return failure();
  if (axes->size() != 1)
    return emitError(loc) << "expected one axis, but \"" << name << "\" names "
                          << axes->size();
  return axes->front();
}

} // namespace attn::graph
