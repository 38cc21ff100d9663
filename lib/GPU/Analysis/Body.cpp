#include "GPU/Analysis/Body.h"

#include "Codegen/Passes.h"
#include "Runtime/GPU/GPULimits.h"

using namespace mlir;

namespace attn::gpu {

bool isByte(Value value) {
  Operation *op = value.getDefiningOp();
  if (!isa_and_nonnull<arith::SIToFPOp, arith::UIToFPOp, arith::ExtSIOp,
                       arith::ExtUIOp>(op))
    return false;
  Value from = op->getOperand(0);
  return from.getType().getIntOrFloatBitWidth() <= 8 || isByte(from);
}

bool isAligned(Value memref) {
  if (auto argument = dyn_cast<BlockArgument>(memref))
    return cast<func::FuncOp>(argument.getOwner()->getParentOp())
               .getArgAttr(argument.getArgNumber(), alignedName) != nullptr;
  auto type = cast<MemRefType>(memref.getType());
  if (type.getRank() == 0)
    return false;
  int64_t row = type.getShape().back();
  return ShapedType::isDynamic(row)
             ? memref.getDefiningOp()->hasAttr(alignedName)
             : row * type.getElementTypeBitWidth() % 128 == 0;
}

ConstantIntRanges Body::getRange(Value value) const {
  if (auto found = ranges.find(value); found != ranges.end())
    return found->second;
  unsigned bits = ConstantIntRanges::getStorageBitwidth(value.getType());
  ConstantIntRanges range = ConstantIntRanges::maxRange(bits);
  Operation *op = value.getDefiningOp();
  if (!op && value.getType().isIndex()) {
    // A size, which the runtime limits, or an axis, which is below its extent.
    APInt most = value.getParentBlock() == &getBody()
                     ? getRange(getExtent(value)).umax()
                     : APInt(bits, gpuSizeLimit - 1);
    range = ConstantIntRanges::fromUnsigned(APInt::getZero(bits), most);
  } else if (auto inference = dyn_cast_if_present<InferIntRangeInterface>(op);
             inference && llvm::all_of(op->getOperandTypes(), [](Type type) {
               return type.isIntOrIndex();
             })) {
    inference.inferResultRanges(
        llvm::map_to_vector<2>(
            op->getOperands(),
            [&](Value operand) { return getRange(operand); }),
        [&](Value result, const ConstantIntRanges &inferred) {
          if (result == value)
            range = inferred;
        });
  }
  return ranges.try_emplace(value, range).first->second;
}

bool Body::isNarrow(Value value) const {
  ConstantIntRanges range = getRange(value);
  return range.smin().isSignedIntN(32) && range.smax().isSignedIntN(32);
}

/// Whether `index` is a multiple of a power of two wherever `axis` is.
bool Body::isMultiple(Value index, Value axis, int64_t of) const {
  if (std::optional<int64_t> constant = getConstantIntValue(index))
    return *constant % of == 0;
  Operation *op = index.getDefiningOp();
  auto holds = [&](Value operand) { return isMultiple(operand, axis, of); };
  if (isa_and_nonnull<arith::AddIOp, arith::SubIOp, arith::IndexCastOp>(op))
    return llvm::all_of(op->getOperands(), holds);
  if (isa_and_nonnull<arith::MulIOp>(op))
    return llvm::any_of(op->getOperands(), holds);
  return index == axis;
}

bool Body::endsWithRun(ArrayRef<Value> group, int64_t length) const {
  return isMultiple(getExtent(group.back()), {}, length);
}

bool Body::isDense(const Access &access, ArrayRef<Value> group) const {
  MemRefType type = access.memref.getType();
  size_t count = group.size();
  if (count == 0 || count > access.indices.size() ||
      !type.isLastDimUnitStride())
    return false;
  ValueRange own = access.indices.take_back(count);
  Set moving = of(group);
  for (size_t i = 1; i < count; ++i)
    if (!type.getLayout().isIdentity() || own[i] != group[i] ||
        getSize(group[i]) != type.getShape().take_back(count)[i])
      return false;
  return stepAlong(own[0], group[0]) == 1 &&
         (of(own[0]) & moving) == of(group[0]) &&
         !(of(access.indices.drop_back(count)) & moving);
}

bool Body::isRun(const Access &access, ArrayRef<Value> group,
                 int64_t length) const {
  return !group.empty() && isDense(access, group.back()) &&
         isAligned(access.memref) &&
         (group.size() == 1 || endsWithRun(group, length)) &&
         isMultiple(access.indices.back(), group.back(), length) &&
         !(of(access.guard) & of(group.back()));
}

std::optional<int64_t> Body::getSize(ArrayRef<Value> group) const {
  int64_t size = 1;
  for (Value axis : group) {
    std::optional<int64_t> extent = getConstantIntValue(getExtent(axis));
    if (!extent || llvm::MulOverflow(size, *extent, size))
      return std::nullopt;
  }
  return size;
}

} // namespace attn::gpu
