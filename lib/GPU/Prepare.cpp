// Rewrites of whole sweeps that suit them to tensor cores.

#include "Codegen/Rounding.h"
#include "GPU/Analysis/Body.h"
#include "GPU/Analysis/Form.h"
#include "GPU/Analysis/Precision.h"
#include "GPU/Passes.h"

using namespace mlir;

namespace attn::gpu {

#define GEN_PASS_DEF_PREPARE
#include "GPU/Passes.h.inc"

namespace {

/// A thread holds neighbouring columns, so they should be neighbours in memory.
void transposeIfStoresAlongRows(kernel::SweepOp sweep) {
  Body body(sweep);
  Block &block = body.getBody();
  auto liesAlongRows = [&](kernel::StoreOp store) {
    return !store.getIndices().empty() &&
           body.varies(store.getIndices().back(), Role::Row);
  };
  if (!block.getOps<kernel::AccumulateOp>().empty() ||
      llvm::none_of(block.getOps<kernel::StoreOp>(), liesAlongRows))
    return;
  SmallVector<Value> rows = body.withRole(Role::Row);
  for (Value axis : body.withRole(Role::Column))
    body.setRole(axis, Role::Row);
  for (Value axis : rows)
    body.setRole(axis, Role::Column);
  for (kernel::DotOp dot : block.getOps<kernel::DotOp>())
    dot.exchange();
  sweep.removeFewRowsAttr();
}

/// `dot(x * c, y)` becomes `dot(x, y) * c` if that leaves x as it was loaded:
/// it then needs neither arithmetic nor rounding.
void scaleProductsInstead(kernel::SweepOp sweep) {
  Body body(sweep);
  for (kernel::DotOp dot : body.getBody().getOps<kernel::DotOp>())
    for (bool isSecond : {false, true}) {
      OpOperand &operand = dot->getOpOperand(isSecond != dot.getExchanged());
      Value whole = operand.get();
      auto product = lookThroughRounding(whole).getDefiningOp<arith::MulFOp>();
      for (int side = 0; product && side < 2; ++side) {
        Value loaded = product->getOperand(side),
              scale = product->getOperand(1 - side);
        if (body.varies(scale, Role::Depth) ||
            !isa_and_nonnull<kernel::LoadOp, arith::ExtFOp, arith::SIToFPOp,
                             arith::UIToFPOp>(loaded.getDefiningOp()))
          continue;
        operand.set(loaded);
        Emitter b(dot.getLoc(), dot->getNextNode());
        auto scaled = arith::MulFOp::create(b, dot, scale);
        Expr result = dot.getOrdered() ? rounded(b(scaled)) : b(scaled);
        dot.getResult().replaceAllUsesExcept(result.getValue(), scaled);
        if (whole != product && whole.use_empty())
          whole.getDefiningOp()->erase();
        if (product.use_empty())
          product.erase();
        break;
      }
    }
}

void allowApproximation(Operation *op) {
  op->setAttr("fastmath", arith::FastMathFlagsAttr::get(
                              op->getContext(), arith::FastMathFlags::afn));
}

/// Code that another sweep repeats must not be rewritten by this one's roles or
/// its function's precision. Only its dots may say that tanh can be coarse.
void approximateRepeatedScores(kernel::SweepOp sweep) {
  Body body(sweep);
  auto needsExact = [](Value part) {
    auto dot = part.getDefiningOp<kernel::DotOp>();
    return dot && getPrecision(dot, dot.getPrecisionAttr()) == fullPrecision;
  };
  for (Value part : findRepeatable(body))
    if (auto tanh = part.getDefiningOp<math::TanhOp>();
        tanh && tanh.getType().isF32() && usesOrderedDot(body, part) &&
        !body.anyBehind(part, needsExact))
      allowApproximation(tanh);
}

/// Whether later kernels load an ordered dot, and go on with exact functions.
bool storesOrderedDot(kernel::SweepOp sweep) {
  return llvm::any_of(
      sweep.getBody()->getOps<kernel::StoreOp>(), [](kernel::StoreOp store) {
        auto dot = store.getValue().getDefiningOp<kernel::DotOp>();
        return dot && dot.getOrdered() &&
               store.getMemref().getDefiningOp<memref::AllocOp>();
      });
}

/// Scores that end up in 16 bits need no more than one instruction's accuracy,
/// and their constant factors can be multiplied together first.
void approximateScores(kernel::SweepOp sweep) {
  Body body(sweep);
  for (auto sum : body.getBody().getOps<kernel::AccumulateOp>())
    sum.setApproximate(
        sum.getCombiner() == kernel::Combiner::Softmax &&
        (sum.getValue() || body.uses<kernel::DotOp>(sum.getTerm())));
  auto isLine = [&](Value value) {
    return !body.varies(value, Role::Column) &&
           !body.uses<kernel::DotOp>(value);
  };
  SetVector<Value> repeatable = findRepeatable(body);
  for (Operation &op : llvm::make_early_inc_range(body.getBody())) {
    if (!isa<arith::DivFOp, arith::MulFOp, math::TanhOp>(op) ||
        !op.getResult(0).getType().isF32() ||
        !body.varies(op.getResult(0), Role::Column) ||
        !body.uses<kernel::DotOp>(op.getResult(0)) ||
        repeatable.contains(op.getResult(0)))
      continue;
    Emitter b(op.getLoc(), &op);
    if (op.getNumOperands() == 1 || !isLine(op.getOperand(1))) {
      if (!isa<arith::MulFOp>(op))
        allowApproximation(&op);
      continue;
    }
    Expr score = b(op.getOperand(0)), factor = b(op.getOperand(1));
    if (isa<arith::DivFOp>(op))
      factor = 1.0 / factor;
    if (auto inner = op.getOperand(0).getDefiningOp<arith::MulFOp>();
        inner && isLine(inner.getRhs())) {
      score = b(inner.getLhs());
      factor = factor * b(inner.getRhs());
    }
    op.replaceAllUsesWith(ValueRange((score * factor).getValue()));
  }
}

/// Whether a sum with weights of either sign is kept for later kernels. They
/// may cancel it down to its rounding errors, as the gradient of a bias does.
bool keepsSignedSum(kernel::SweepOp sweep) {
  Body body(sweep);
  return llvm::any_of(
      body.getBody().getOps<kernel::StoreOp>(), [&](kernel::StoreOp store) {
        return store.getMemref().getDefiningOp<memref::AllocOp>() &&
               llvm::any_of(body.findAccumulates(store),
                            [](kernel::AccumulateOp sum) {
                              return sum.getValue() &&
                                     sum.getCombiner() == kernel::Combiner::Sum;
                            });
      });
}

struct PreparePass : impl::PrepareBase<PreparePass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    auto sweeps = kernel::getKernels<kernel::SweepOp>(function);
    int64_t precision = choosePrecision(function);
    if (precision == 1 && llvm::any_of(sweeps, keepsSignedSum))
      precision = 2;
    function->setAttr(precisionName,
                      Builder(function).getI64IntegerAttr(precision));
    bool loadsScores = llvm::any_of(sweeps, storesOrderedDot);
    for (kernel::SweepOp sweep : sweeps) {
      transposeIfStoresAlongRows(sweep);
      scaleProductsInstead(sweep);
      if (!loadsScores)
        approximateRepeatedScores(sweep);
      if (precision < fullPrecision)
        approximateScores(sweep);
    }
    llvm::for_each(llvm::to_vector(function.getOps<memref::AllocOp>()),
                   storeInPieces);
  }
};

} // namespace
} // namespace attn::gpu
