#include "Codegen/Scan.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace attn {

Type Scan::getStateType() {
  return sums() && op.getType().isF32() ? Float64Type::get(op.getContext())
                                        : op.getType();
}

Expr Scan::getIdentity() {
  if (sums())
    return 0;
  return op.getType().isFloat() ? Expr(-INFINITY) : Expr(INT64_MIN);
}

Expr Scan::getTerm(Evaluator &at) {
  Expr term = at[op.getTerm()];
  if (getStateType() == op.getType())
    return term;
  return at.b.make<arith::ExtFOp>(getStateType(), term);
}

void Scan::setResult(Evaluator &at, Expr state) {
  if (getStateType() != op.getType())
    state = at.b.make<arith::TruncFOp>(op.getType(), state);
  at.assume(op, state);
}

Expr Scan::advance(Evaluator &at, Expr state) {
  Expr term = getTerm(at);
  Expr begins = op.getSegments() ? at[op.getSegments()] : false;
  if (!op.getReverse())
    state = select(begins, getIdentity(), state);
  Expr next = combine(state, term);
  setResult(at, op.getExclusive() ? state : next);
  return op.getReverse() ? select(begins, getIdentity(), next) : next;
}

} // namespace attn
