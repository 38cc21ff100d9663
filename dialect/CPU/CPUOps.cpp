#include "CPU/CPUOps.h"

using namespace mlir;
using namespace attn::cpu;

#include "CPU/CPUDialect.cpp.inc"
#define GET_OP_CLASSES
#include "CPU/CPUOps.cpp.inc"

void CPUDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "CPU/CPUOps.cpp.inc"
      >();
}

LogicalResult ContractOp::verifyRegions() {
  Type index = IndexType::get(getContext());
  Type sums = MemRefType::get(ShapedType::kDynamic, getSumType());
  if (!llvm::equal(getLhs().getArgumentTypes(), ArrayRef{index, index}) ||
      getLhs().front().empty() || !isa<YieldLhsOp>(getLhs().front().back()))
    return emitOpError("needs an lhs that takes two indices and yields rows");
  if (!llvm::equal(getEpilogue().getArgumentTypes(),
                   ArrayRef{index, index, index, sums}))
    return emitOpError("needs an epilogue that takes three indices and ")
           << sums;
  Value rows = getLhs().front().back().getOperand(0);
  for (Value operand : {rows, Value(getRhs())})
    if (cast<MemRefType>(operand.getType()).getElementType() != getSumType())
      return emitOpError("needs operands that are stored as ") << getSumType();
  if (!getQueue() != !getNext() || !getQueue() != !getPieces())
    return emitOpError("needs a queue, its position and its pieces, or none");
  return success();
}
