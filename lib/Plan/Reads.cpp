#include "Plan/Reads.h"

#include "Graph/Formula.h"

#include <cmath>

using namespace mlir;
using namespace attn::graph;

namespace attn::plan {
namespace {

/// Collects the reads of expressions. A `Read` with no tensor stands for how
/// the part at hand is used.
class ExpressionReader {
public:
  ExpressionReader(const Analysis &analysis, SmallVectorImpl<Read> &reads)
      : analysis(analysis), reads(reads) {}

  void visit(const Formula &part, const Read &how);

private:
  void addRead(const Formula &part, Read how);
  bool mayBeAbsent(const Formula &part) const;

  const Analysis &analysis;
  SmallVectorImpl<Read> &reads;
  std::set<std::tuple<const void *, bool, bool, bool>> seen;
  /// The different lists of subscripts so far.
  SmallVector<ArrayRef<Formula>> places;
};

} // namespace

static bool isIndex(const Formula &subscript) {
  return subscript.asIndex().has_value();
}

bool ExpressionReader::mayBeAbsent(const Formula &part) const {
  return part.contains([&](const Formula &read) {
    Value tensor = read.getTensor();
    return tensor &&
           (analysis.mayBeExcluded(tensor) || analysis.mayBeFaulty(tensor) ||
            !llvm::all_of(read.getOperands(), isIndex));
  });
}

void ExpressionReader::addRead(const Formula &part, Read how) {
  ArrayRef<Formula> subscripts = part.getOperands();
  how.tensor = part.getTensor();
  for (const Formula &subscript : subscripts) {
    how.spans.push_back(subscript.getIndices());
    visit(subscript, {.decides = true});
  }
  if (!llvm::all_of(subscripts, isIndex)) {
    auto *place = llvm::find_if(places, [&](ArrayRef<Formula> other) {
      return llvm::equal(subscripts, other, std::mem_fn(&Formula::isSameAs));
    });
    how.shift = place - places.begin() + 1;
    if (place == places.end())
      places.push_back(subscripts);
  }
  reads.push_back(std::move(how));
}

void ExpressionReader::visit(const Formula &part, const Read &how) {
  if (!seen.emplace(&part.getContents(), how.isConditional, how.decides,
                    how.isOnlyTested)
           .second)
    return;
  if (part.getTensor())
    return addRead(part, how);

  ArrayRef<Formula> operands = part.getOperands();
  bool isLazy = part.is("if") || part.is("and") || part.is("or");
  for (auto [number, operand] : llvm::enumerate(operands)) {
    Read its = how;
    if (part.is("present")) {
      its.isOnlyTested = true;
      its.decides = false;
    } else if (part.is("<>") && part[1].asFloat() == -HUGE_VAL) {
      // Checks go by what is known of a score without its products.
      its.decides = false;
    } else if (isLazy && number > 0) {
      its.isConditional = true;
    } else if (isLazy && llvm::any_of(operands.drop_front(), [&](auto &arm) {
                 return mayBeAbsent(arm);
               })) {
      its.isOnlyTested = false;
      its.decides = true;
    }
    visit(operand, its);
  }
}

static SmallVector<Read, 0> findOperandReads(Operation *op) {
  SmallVector<Read, 0> reads;
  std::optional<Contraction> sum = Contraction::of(op->getResult(0));
  std::optional<IndexSpace> space = sum ? sum->space : getIndexSpace(op);
  for (auto [number, operand] : llvm::enumerate(op->getOperands())) {
    Read &read = reads.emplace_back(Read{.tensor = operand});
    for (int64_t axis = 0; axis < typeOf(operand).getRank(); ++axis) {
      AxisSet &span = read.spans.emplace_back(space ? 0 : bit(axis));
      LabelSet labels =
          space ? collectLabels({space->operands[number][axis]}) : 0;
      if (sum)
        span = labels;
      else if (space)
        for (auto [place, own] : llvm::enumerate(space->result))
          span |= collectLabels({own}) & labels ? bit(place) : 0;
    }
    if (isa<SliceOp, PadOp, ConcatOp>(op))
      read.shift = number + 1;
  }
  if (isa<MaskOp>(op))
    reads.front().isConditional = true;
  return reads;
}

SmallVector<Read, 0> findReads(Operation *op, const Analysis &analysis) {
  SmallVector<Read, 0> reads = findOperandReads(op);
  for (Region &expression : op->getRegions()) {
    if (expression.empty())
      continue;
    auto mask = dyn_cast<MaskOp>(op);
    bool isFill = mask && &expression == &mask.getFill();
    SmallVector<Formula> yielded = raiseAll(expression);
    ExpressionReader reader(analysis, reads);
    for (const Formula &value : yielded)
      reader.visit(value, {.isConditional = isFill,
                           .decides = !isFill && !isa<MapOp>(op)});
  }
  return reads;
}

} // namespace attn::plan
