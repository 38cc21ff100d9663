#ifndef ATTN_GRAPH_PATTERN_H
#define ATTN_GRAPH_PATTERN_H

#include "mlir/IR/Value.h"

#include <string>

namespace attn::graph {

/// What stands for `...` in a string of letters.
constexpr char ellipsis = '.';

/// One place of a pattern: `b`, `...`, `(gr)` or `()`.
struct PatternAxis {
  std::string letters;
  bool isGroup = false;
  bool isEllipsis() const { return !isGroup && letters.front() == ellipsis; }
};
using PatternTerm = llvm::SmallVector<PatternAxis>;

/// Reads the part of a pattern that describes one tensor.
mlir::FailureOr<PatternTerm> parseTerm(mlir::Location loc,
                                       llvm::StringRef text);

/// How many axes of `tensor` the `...` of `term` matches. Fails if the ranks
/// disagree.
mlir::FailureOr<size_t> matchRank(mlir::Location loc, const PatternTerm &term,
                                  mlir::Value tensor);

/// `count` letters that do not occur in `used`.
mlir::FailureOr<std::string> takeUnusedLetters(mlir::Location loc, size_t count,
                                               llvm::StringRef used);

/// Labels for an op that nobody has written: "abc".
llvm::StringRef getDefaultLabels(size_t rank);

/// A pattern that gives each axis one letter, such as "bhqt" or "...qt".
class Labels {
public:
  static mlir::FailureOr<Labels>
  parse(mlir::Location loc, llvm::StringRef pattern, size_t ellipsisRank);
  /// Fits `pattern` to the rank of `tensor`.
  static mlir::FailureOr<Labels> of(mlir::Location loc, llvm::StringRef pattern,
                                    mlir::Value tensor);

  /// A letter for each axis; those behind `...` get unused ones.
  llvm::StringRef getLetters() const { return letters; }
  /// The letters as written, with `ellipsis` for `...`.
  llvm::StringRef getWritten() const { return written; }
  bool hasEllipsis() const { return getWritten().contains(ellipsis); }
  size_t getEllipsisStart() const { return written.find(ellipsis); }
  size_t getEllipsisRank() const {
    return letters.size() + hasEllipsis() - written.size();
  }

  /// The axes that `names` lists, in increasing order.
  mlir::FailureOr<llvm::SmallVector<int64_t>>
  findAxes(mlir::Location loc, llvm::StringRef names) const;
  mlir::FailureOr<int64_t> findAxis(mlir::Location loc,
                                    llvm::StringRef name) const;

private:
  std::string pattern, written, letters;
};

} // namespace attn::graph

#endif // ATTN_GRAPH_PATTERN_H
