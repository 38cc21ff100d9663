#include "Codegen/Evaluator.h"

using namespace mlir;

namespace attn {

SmallVector<kernel::LoadOp> loadsBehind(const kernel::Axes &axes, Value value) {
  SmallVector<kernel::LoadOp> loads;
  axes.walkBack(value, [&](Value part) {
    auto load = part.getDefiningOp<kernel::LoadOp>();
    if (load)
      loads.push_back(load);
    return !load;
  });
  return loads;
}

Expr Evaluator::find(Value value) const {
  if (value.getParentBlock() != &axes.getBody())
    return b(value);
  if (Value known = mapping.lookupOrNull(value))
    return b(known);
  return outer ? outer->find(value) : Expr();
}

Expr Evaluator::operator[](Value value) {
  if (Expr known = find(value); !known.isNull())
    return known;
  supply(value);
  if (!mapping.contains(value))
    perform(value.getDefiningOp());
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
  for (Operation &op : axes.getBody())
    if (op.getNumResults() > 0 &&
        !isa<kernel::DotOp, kernel::ScanOp, kernel::AccumulateOp>(op) &&
        !isKnown(op.getResult(0)) && llvm::all_of(op.getOperands(), isKnown))
      perform(&op);
}

void Evaluator::perform(Operation *op) {
  for (Value operand : op->getOperands())
    mapping.map(operand, (*this)[operand].getValue());
  b.clone(*op, mapping);
}

void Evaluator::performEffects(function_ref<bool(Operation *)> wanted) {
  for (Operation &op : axes.getBody())
    if (op.getNumResults() == 0 && (!wanted || wanted(&op)))
      perform(&op);
}

} // namespace attn
