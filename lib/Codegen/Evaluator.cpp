#include "Codegen/Evaluator.h"

using namespace mlir;

namespace attn {

SmallVector<kernel::LoadOp> loadsBehind(const kernel::AxisInfo &axes,
                                        Value value) {
  SmallVector<kernel::LoadOp> loads;
  axes.walkBack(value, [&](Value part) {
    auto load = part.getDefiningOp<kernel::LoadOp>();
    if (load)
      loads.push_back(load);
    return !load;
  });
  return loads;
}

bool isClamped(Value index, int levels) {
  Operation *op = index.getDefiningOp();
  if (levels == 0 || !op || op->getNumRegions() > 0 || isa<kernel::LoadOp>(op))
    return false;
  return isa<arith::MinSIOp, arith::MaxSIOp, arith::MinimumFOp,
             arith::MaximumFOp>(op) ||
         llvm::any_of(op->getOperands(),
                      [&](Value x) { return isClamped(x, levels - 1); });
}

bool followsMemory(const kernel::AxisInfo &axes, kernel::LoadOp load,
                   Value axis) {
  ValueRange indices = load.getIndices();
  if (indices.empty() || !load.getMemref().getType().isLastDimUnitStride() ||
      (axes.of(indices.drop_back()) & axes.of(axis)))
    return false;
  std::optional<int64_t> step = axes.stepAlong(indices.back(), axis);
  return step ? std::abs(*step) == 1
              : axes.isMatrix(indices.back()) && isClamped(indices.back());
}

bool liesAlong(const kernel::AxisInfo &axes, Value value, ValueRange group,
               ValueRange other) {
  if (group.empty() || other.empty())
    return other.empty();
  int64_t balance = 0;
  for (kernel::LoadOp load : loadsBehind(axes, value))
    if ((axes.of(load) & axes.of(group)) && (axes.of(load) & axes.of(other)))
      balance += followsMemory(axes, load, group.back()) -
                 followsMemory(axes, load, other.back());
  return balance > 0;
}

SmallVector<Value> findLineValues(const kernel::AxisInfo &axes, Role role,
                                  ValueRange roots,
                                  function_ref<bool(Value)> isOpaque) {
  kernel::AxisInfo::Set allowed = axes.of(role) | axes.of(Role::Batch);
  SmallVector<Value> found;
  axes.walkBack(roots, [&](Value part) {
    if (!axes.varies(part, role) || part.getDefiningOp<tile::ContractOp>() ||
        (isOpaque && isOpaque(part)))
      return false;
    if ((axes.of(part) & ~allowed) || axes.uses<tile::ContractOp>(part))
      return true;
    found.push_back(part);
    return false;
  });
  return found;
}

Expr combine(arith::AtomicRMWKind kind, const Expr &x, const Expr &y) {
  Emitter &b = *x.getEmitter();
  return b(arith::getReductionOp(kind, b, b.getLoc(), x.getValue(),
                                 b.value(y, x.getType())));
}

Expr Evaluator::find(Value value) const {
  for (const Evaluator *scope = this; scope; scope = scope->outer)
    if (Value known = scope->mapping.lookupOrNull(value))
      return b(known);
  return axes.contains(value) ? Expr() : b(value);
}

Expr Evaluator::operator[](Value value) {
  if (Expr known = find(value); !known.isNull())
    return known;
  supply(value);
  if (!mapping.contains(value)) {
    assert(value.getDefiningOp() && "an axis or a state was never bound");
    perform(value.getDefiningOp());
  }
  return b(mapping.lookup(value));
}

void Evaluator::assume(Value value, const Expr &known) {
  mapping.map(value, b.value(known, value.getType()));
}

void Evaluator::bind(const AxisGroup &group, const Expr &position) {
  for (auto [axis, index] : llvm::zip(group.axes, group.split(position)))
    assume(axis, b.indexCast(index, axis.getType()));
}

void Evaluator::evaluateKnown() {
  auto isKnown = [&](Value value) { return !find(value).isNull(); };
  for (Operation *op : axes.getOps())
    if (op->getNumResults() > 0 && !isa<kernel::VariationOpInterface>(op) &&
        !isKnown(op->getResult(0)) && llvm::all_of(op->getOperands(), isKnown))
      perform(op);
}

Expr Evaluator::isLive(const tile::Predicates &predicates) {
  Expr any = predicates.live.empty();
  for (Value predicate : predicates.live)
    any = any | (*this)[predicate];
  return any;
}

void Evaluator::assumeFull(const tile::Predicates &predicates) {
  axes.walkBack(predicates.getAll(), [&](Value part) {
    assume(part, true);
    return part.getDefiningOp<arith::AndIOp>() != nullptr;
  });
  for (Value predicate : predicates.getAll())
    assume(predicate, true);
}

Expr Evaluator::advance(const tile::Reduction &sum, const Expr &state,
                        const Expr &term) {
  Expr after = combine(sum.kind, term,
                       sum.rescale ? state * (*this)[sum.rescale] : state);
  assume(sum.before, state);
  assume(sum.after, after);
  return after;
}

void Evaluator::perform(Operation *op) {
  if (auto stage = dyn_cast<tile::StageOp>(op))
    return assume(stage, (*this)[stage.getValue()]);
  assert(!isa<kernel::VariationOpInterface>(op) && "a schedule must supply it");
  if (auto choice = dyn_cast<arith::SelectOp>(op);
      choice && find(choice.getCondition()).is(true))
    return assume(choice, (*this)[choice.getTrueValue()]);
  for (Value operand : op->getOperands())
    mapping.map(operand, (*this)[operand].getValue());
  b.clone(*op, mapping);
}

void Evaluator::performEffects(ArrayRef<Operation *> effects) {
  for (Operation *op : effects)
    perform(op);
}

void Evaluator::performEffects() {
  performEffects(llvm::filter_to_vector(axes.getOps(), kernel::isEffect));
}

} // namespace attn
