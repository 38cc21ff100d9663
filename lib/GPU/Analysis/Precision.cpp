#include "GPU/Analysis/Precision.h"

#include "GPU/Analysis/Body.h"

using namespace mlir;

namespace attn::gpu {

static int64_t getPrecisionOf(Type type) {
  Type element = getElementTypeOrSelf(type);
  return element.isBF16() ? 1 : element.isF16() ? 2 : fullPrecision;
}

static bool holdsFloats(Value value) {
  return isa<FloatType>(getElementTypeOrSelf(value));
}

/// The precision of each float and each buffer: that of the coarsest data that
/// it is made from. Quantised integers ask for none, and have 0.
static DenseMap<Value, int64_t> tracePrecisions(func::FuncOp function) {
  DenseMap<Value, int64_t> precisions;
  auto lower = [&](Value value, int64_t precision) {
    int64_t &own = precisions.try_emplace(value, precision).first->second;
    own = std::min(own, precision);
  };
  for (Value argument :
       llvm::make_filter_range(function.getArguments(), holdsFloats))
    lower(argument, getPrecisionOf(argument.getType()));
  function.walk([&](Operation *op) {
    Access access(op);
    for (Value operand : op->getOperands())
      if (auto found = precisions.find(operand); found != precisions.end()) {
        int64_t precision = found->second;
        if (access.stored && holdsFloats(access.memref))
          lower(access.memref, precision);
        for (Value result :
             llvm::make_filter_range(op->getResults(), holdsFloats))
          lower(result, precision);
      }
    if (op->getNumResults() == 1 && isByte(op->getResult(0)) &&
        holdsFloats(op->getResult(0)))
      lower(op->getResult(0), 0);
  });
  return precisions;
}

int64_t choosePrecision(func::FuncOp function) {
  DenseMap<Value, int64_t> precisions = tracePrecisions(function);
  int64_t operands = 0, finestResult = 1, coarsestResult = fullPrecision;
  int64_t coarsestInput = fullPrecision;
  bool readsF32Tensor = false;
  function.walk([&](Operation *op) {
    if (auto dot = dyn_cast<kernel::DotOp>(op))
      operands = std::max({operands, precisions.lookup(dot.getRow()),
                           precisions.lookup(dot.getColumn())});
    if (auto sum = dyn_cast<kernel::AccumulateOp>(op); sum && sum.getValue())
      operands = std::max(operands, precisions.lookup(sum.getValue()));

    Access access(op);
    if (!isa_and_nonnull<BlockArgument>(access.memref) ||
        !holdsFloats(access.memref))
      return;
    int64_t own = getPrecisionOf(access.memref.getType());
    if (access.stored) {
      finestResult = std::max(finestResult, own);
      coarsestResult = std::min(coarsestResult, own);
    } else {
      coarsestInput = std::min(coarsestInput, own);
      readsF32Tensor |= own == fullPrecision && !access.indices.empty();
    }
  });
  // A call that mixes types and asks only for f32 is taken at its word.
  if (coarsestResult == fullPrecision && readsF32Tensor)
    return fullPrecision;
  int64_t needed =
      operands == 0 ? finestResult : std::min(operands, finestResult);
  return std::max(needed, coarsestInput);
}

int64_t getPrecision(Operation *op) {
  auto function = op->getParentOfType<func::FuncOp>();
  auto chosen = function->getAttrOfType<IntegerAttr>(precisionName);
  return chosen ? chosen.getInt() : choosePrecision(function);
}

int64_t getPrecision(Operation *dot, TypeAttr stated) {
  return stated ? getPrecisionOf(stated.getValue()) : getPrecision(dot);
}

} // namespace attn::gpu
