#include "Simplify/Pairer.h"

#include "attn/abi.h"

#include <bit>
#include <cmath>

using namespace mlir;

namespace attn::graph {

static SmallVector<unsigned> getPositions(uint64_t set) {
  SmallVector<unsigned> positions;
  for (; set; set &= set - 1)
    positions.push_back(std::countr_zero(set));
  return positions;
}

//===----------------------------------------------------------------------===//
// Choosing an order
//===----------------------------------------------------------------------===//

Pairer::Pairer(const LooseEinsum &product, SmallVector<double> extents,
               GraphBuilder ops)
    : product(product), labels(product.space.labels),
      extents(std::move(extents)),
      operandLabels(llvm::map_to_vector(product.space.operands, collectLabels)),
      resultLabels(collectLabels(product.space.result)),
      allOperands(llvm::maskTrailingOnes<OperandSet>(operandLabels.size())),
      ops(ops) {}

LabelSet Pairer::getLabels(OperandSet operands) const {
  LabelSet set = 0;
  for (unsigned operand : getPositions(operands))
    set |= operandLabels[operand];
  return set;
}

/// The labels that the product of `operands` does not yet sum over.
LabelSet Pairer::getKeptLabels(OperandSet operands) const {
  LabelSet own = getLabels(operands), rest = getLabels(allOperands & ~operands);
  // An operand that spans all the loops gains nothing by a sum of its own.
  if (std::has_single_bit(operands) && !(rest & ~own))
    return own;
  return own & (rest | resultLabels);
}

/// The loops of the step that multiplies `left` by the rest of `operands`.
LabelSet Pairer::getLoops(OperandSet operands, OperandSet left) const {
  return getKeptLabels(left) | getKeptLabels(operands & ~left);
}

double Pairer::countPoints(LabelSet set) const {
  double points = 1;
  for (unsigned label : getPositions(set))
    points *= extents[label];
  return points;
}

Pairer::Pairing Pairer::plan(OperandSet operands) {
  if (std::has_single_bit(operands))
    return {0, 0};
  if (auto found = plans.find(operands); found != plans.end())
    return found->second;

  Pairing best{HUGE_VAL, 0};
  bool isExhaustive = operandLabels.size() <= maxReordered;
  for (OperandSet left = operands;
       (left = isExhaustive ? (left - 1) & operands
                            : left & ~std::bit_floor(left));) {
    if (!(left & operands & -operands))
      continue;
    double cost = countPoints(getLoops(operands, left)) + plan(left).cost +
                  plan(operands & ~left).cost;
    if (cost < best.cost || !best.left)
      best = {cost, left};
  }
  return plans[operands] = best;
}

bool Pairer::hasSeveralSteps() const {
  if (operandLabels.size() != 2)
    return operandLabels.size() > 2;
  return getLoops(allOperands, bit(0)) != getLabels(allOperands);
}

bool Pairer::loopsOver(LabelSet set, OperandSet operands) {
  if (std::has_single_bit(operands))
    return !(set & ~getLabels(operands));
  OperandSet left = plan(operands).left;
  return !(set & ~getLoops(operands, left)) || loopsOver(set, left) ||
         loopsOver(set, operands & ~left);
}

//===----------------------------------------------------------------------===//
// Building the steps
//===----------------------------------------------------------------------===//

/// Labels past the limit on rank share the last axis.
static void appendAxis(IndexSpace::Axes &axes, unsigned label) {
  (axes.size() < ATTN_MAX_RANK ? axes.emplace_back() : axes.back())
      .push_back(label);
}

static IndexSpace::Axes getAxes(LabelSet set) {
  IndexSpace::Axes axes;
  for (unsigned label : getPositions(set))
    appendAxis(axes, label);
  return axes;
}

Pairer::Factor Pairer::multiply(ArrayRef<Factor> factors,
                                const IndexSpace::Axes &axes) {
  IndexSpace step{labels, {}, axes};
  SmallVector<Value> tensors;
  LabelSet read = 0;
  for (const Factor &factor : factors) {
    tensors.push_back(factor.tensor);
    step.operands.push_back(factor.axes);
    read |= collectLabels(factor.axes);
  }
  return {orRefuse(ops.einsum(step.str(), tensors, step.getNeededSizes())),
          axes,
          llvm::any_of(factors, std::mem_fn(&Factor::isExcludable)) &&
              !(read & ~collectLabels(axes))};
}

Pairer::Factor Pairer::map(const Factor &like, const Formula &element) {
  return {orRefuse(ops.map(shapeOf(like.tensor), element)), like.axes, false};
}

/// Booleans that say where `factor` has an element. If whole rows of a softmax
/// are summed, and nothing else is excluded, its total says so for less work.
Pairer::Factor Pairer::findPresent(const Factor &factor, LabelSet summed) {
  auto softmax = factor.tensor.getDefiningOp<SoftmaxOp>();
  if (!softmax || !softmax.getTotal() || softmax.getInputs().size() > 1)
    return map(factor, call("present", at(factor.tensor)));
  IndexSpace::Axes rows = dropAxes(factor.axes, softmax.getAxes(0));
  LabelSet over = collectLabels(factor.axes) & ~collectLabels(rows);
  if (over & ~summed || repeatsLabel(factor.axes))
    return map(factor, call("present", at(factor.tensor)));
  return map({softmax.getTotal(), rows, false},
             call("<>", at(softmax.getTotal()), 0));
}

/// A step before the last. A sum whose terms are all excluded is 0, which must
/// not meet a NaN in a later factor, so it counts the terms that are present.
Pairer::Factor Pairer::multiplyEarly(ArrayRef<Factor> factors,
                                     const IndexSpace::Axes &axes) {
  Factor sums = multiply(factors, axes);
  auto excludable =
      llvm::filter_to_vector<2>(factors, std::mem_fn(&Factor::isExcludable));
  if (sums.isExcludable || excludable.empty())
    return sums;

  LabelSet counted = 0;
  for (Factor &factor : excludable) {
    factor =
        findPresent(factor, excludable.size() == 1 ? ~collectLabels(axes) : 0);
    counted |= collectLabels(factor.axes);
  }
  for (const IndexSpace::Axis &axis : axes)
    if (collectLabels({axis}) & counted)
      sums.countAxes.push_back(axis);
  sums.counts = multiply(excludable, sums.countAxes).tensor;
  return sums;
}

/// Whether a sum has terms, at the indices of a tensor with these axes. Empty
/// if those do not decide it.
static std::optional<Formula> hasTerms(Value counts,
                                       const IndexSpace::Axes &countAxes,
                                       const IndexSpace::Axes &axes) {
  SmallVector<Formula> place;
  for (const IndexSpace::Axis &axis : countAxes) {
    const IndexSpace::Axis *found = llvm::find(axes, axis);
    if (found == axes.end())
      return std::nullopt;
    place.push_back(Formula::index(found - axes.begin()));
  }
  return Formula::read(counts, place) > 0;
}

/// Keeps a NaN in `other` from the empty `sums`. They are excluded, unless this
/// is the last step and zeros in `other` will do, which leaves a plain product.
void Pairer::hideEmptySums(Factor &sums, Factor &other, bool isLast) {
  if (!sums.counts)
    return;
  std::optional<Formula> kept =
      hasTerms(sums.counts, sums.countAxes, other.axes);
  if (kept && isLast && !other.isExcludable) {
    other.tensor = map(other, where(*kept, at(other.tensor))).tensor;
    return;
  }
  kept = hasTerms(sums.counts, sums.countAxes, sums.axes);
  sums = {orRefuse(ops.mask(sums.tensor, *kept)), sums.axes, true};
}

Pairer::Factor Pairer::buildPair(OperandSet operands,
                                 const IndexSpace::Axes &axes) {
  assert(llvm::popcount(operands) >= 2 && "a pair has two sides");
  OperandSet leftOperands = plan(operands).left;
  Factor left = buildPart(leftOperands);
  Factor right = buildPart(operands & ~leftOperands);
  bool isLast = operands == allOperands;
  hideEmptySums(left, right, isLast);
  hideEmptySums(right, left, isLast);
  return isLast ? multiply({left, right}, axes)
                : multiplyEarly({left, right}, axes);
}

Pairer::Factor Pairer::buildPart(OperandSet operands) {
  LabelSet kept = getKeptLabels(operands);
  if (!std::has_single_bit(operands))
    return buildPair(operands, getAxes(kept));
  unsigned position = std::countr_zero(operands);
  Factor operand{product.operands[position], product.space.operands[position],
                 (product.excludable & operands) != 0};
  return kept == operandLabels[position]
             ? operand
             : multiplyEarly(operand, getAxes(kept));
}

Value Pairer::build() {
  const IndexSpace::Axes &axes = product.space.result;
  Factor whole = buildPair(allOperands, axes);
  LabelSet summed = getLabels(allOperands) & ~resultLabels;
  if (!whole.isExcludable || !summed)
    return whole.tensor;
  // An einsum that sums has no excluded results. If every sum came early, one
  // more, of a single term, turns them into zeros.
  unsigned spare = std::countr_zero(summed);
  labels[spare].size = 1;
  IndexSpace::Axes withSpare = axes;
  appendAxis(withSpare, spare);
  return multiply(multiply(whole, withSpare), axes).tensor;
}

} // namespace attn::graph
