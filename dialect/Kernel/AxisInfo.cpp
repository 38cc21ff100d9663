#include "Kernel/AxisInfo.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;

namespace attn::kernel {

static constexpr StringLiteral rolesName = "roles";

static unsigned numberOf(Value axis) {
  return cast<BlockArgument>(axis).getArgNumber();
}

ArrayRef<int32_t> AxisInfo::getRoles() const {
  return kernel->getAttrOfType<DenseI32ArrayAttr>(rolesName).asArrayRef();
}

BlockArgument AxisInfo::add(Role role, Value extent, Location loc) {
  SmallVector<int32_t> roles(getRoles());
  roles.push_back(static_cast<int32_t>(role));
  kernel->setAttr(rolesName, DenseI32ArrayAttr::get(loc.getContext(), roles));
  kernel->insertOperands(kernel->getNumOperands(), extent);
  return getBody().addArgument(extent.getType(), loc);
}

Role AxisInfo::getRole(Value axis) const {
  return static_cast<Role>(getRoles()[numberOf(axis)]);
}

void AxisInfo::setRole(Value axis, Role role) {
  SmallVector<int32_t> roles(getRoles());
  roles[numberOf(axis)] = static_cast<int32_t>(role);
  kernel->setAttr(rolesName, DenseI32ArrayAttr::get(axis.getContext(), roles));
}

Value AxisInfo::getExtent(Value axis) const {
  return kernel->getOperand(numberOf(axis));
}

SmallVector<Value> AxisInfo::withRole(Role role) const {
  SmallVector<Value> axes;
  for (auto [axis, its] : llvm::zip(getBody().getArguments(), getRoles()))
    if (its == static_cast<int32_t>(role))
      axes.push_back(axis);
  return axes;
}

AxisInfo::Set AxisInfo::of(ValueRange values) const {
  Set set = 0;
  for (Value value : values)
    set |= of(value);
  return set;
}

AxisInfo::Set AxisInfo::of(Value value) const {
  if (auto found = known.find(value); found != known.end())
    return found->second;
  if (!contains(value))
    return 0;
  if (isAxis(value))
    return Set{1} << numberOf(value) % limit;

  // Operands first, with no recursion: a body may be one long chain.
  SmallVector<Value> pending{value};
  while (!pending.empty()) {
    Value next = pending.back();
    Operation *op = isa<OpResult>(next) ? next.getDefiningOp()
                                        : next.getParentBlock()->getParentOp();
    OperandRange operands = op->getOperands();
    auto unknown = llvm::find_if(operands, [&](Value operand) {
      return contains(operand) && !isAxis(operand) && !known.contains(operand);
    });
    if (unknown != operands.end()) {
      pending.push_back(*unknown);
      continue;
    }
    Set set = of(operands);
    if (auto variation = dyn_cast<VariationOpInterface>(op))
      set = variation.findAxes(*this, next, set);
    known[pending.pop_back_val()] = set;
  }
  return known.at(value);
}

SmallVector<Operation *> AxisInfo::getSums() const {
  return llvm::filter_to_vector(llvm::make_pointer_range(getBody()),
                                llvm::IsaPred<AccumulateOp, ScatterAddOp>);
}

SmallVector<Value> AxisInfo::getWidth(AccumulateOp op) const {
  SmallVector<Value> width = withRole(Role::Width);
  if (getSums().size() > 1)
    llvm::erase_if(width,
                   [&](Value axis) { return !(of(op.getValue()) & of(axis)); });
  return width;
}

SmallVector<AccumulateOp> AxisInfo::findAccumulates(Operation *op) const {
  SmallVector<AccumulateOp> found;
  walkBack(op->getOperands(), [&](Value part) {
    auto sum = part.getDefiningOp<AccumulateOp>();
    if (sum && !llvm::is_contained(found, sum))
      found.push_back(sum);
    return !sum;
  });
  return found;
}

std::optional<int64_t> AxisInfo::stepAlong(Value value, Value axis,
                                           int levels) const {
  if (value == axis)
    return 1;
  if (!(of(value) & of(axis)))
    return 0;
  Operation *op = value.getDefiningOp();
  if (!op || levels-- == 0)
    return std::nullopt;
  if (isa<arith::IndexCastOp>(op))
    return stepAlong(op->getOperand(0), axis, levels);
  if (!isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op))
    return std::nullopt;
  std::optional<int64_t> left = stepAlong(op->getOperand(0), axis, levels);
  if (!left)
    return std::nullopt;
  std::optional<int64_t> right =
      isa<arith::MulIOp>(op) ? getConstantIntValue(op->getOperand(1))
                             : stepAlong(op->getOperand(1), axis, levels);
  if (!right)
    return std::nullopt;
  if (isa<arith::MulIOp>(op))
    return llvm::checkedMul(*left, *right);
  return isa<arith::AddIOp>(op) ? llvm::checkedAdd(*left, *right)
                                : llvm::checkedSub(*left, *right);
}

bool AxisInfo::isContiguousAlong(LoadOp load, Value axis) const {
  ValueRange indices = load.getIndices();
  return !indices.empty() && load.getMemref().getType().isLastDimUnitStride() &&
         stepAlong(indices.back(), axis) == 1 &&
         !(of(indices.drop_back()) & of(axis));
}

void AxisInfo::walkBack(ValueRange roots,
                        function_ref<bool(Value)> visit) const {
  auto pending = llvm::to_vector(llvm::reverse(roots));
  DenseSet<Value> seen;
  while (!pending.empty()) {
    Value value = pending.pop_back_val();
    if (!contains(value) || !seen.insert(value).second || !visit(value))
      continue;
    if (Operation *op = value.getDefiningOp())
      llvm::append_range(pending, op->getOperands());
  }
}

bool AxisInfo::anyBehind(ValueRange roots,
                         function_ref<bool(Value)> test) const {
  bool found = false;
  walkBack(roots, [&](Value part) { return !(found = found || test(part)); });
  return found;
}

} // namespace attn::kernel
