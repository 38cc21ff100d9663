// Pointwise values in memory, and their exclusion.
//
// An excluded element is not stored. The writer and each reader work out the
// value's *support* for themselves: where it may be present, going by positions
// and masks alone. If the scores can exclude more, those elements are stored as
// a marker.

#include "Fusion/Fuser.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace attn::graph;

namespace attn::fusion {

/// So small that a present element of this value may as well be stored as 0.
static constexpr double absentMarker = -0x1.234568p-126;

Element Inliner::makeUnknown(Value tensor) {
  return {b(UnrealizedConversionCastOp::create(
                b, inCall(b, typeOf(tensor).getComputeType()), ValueRange())
                .getResult(0))};
}

/// A condition that needs nothing unknown, and holds wherever `exact` does.
static Expr weaken(KernelBuilder &kernel, Value exact,
                   DenseMap<Value, Expr> &known) {
  if (!kernel.axes.uses<UnrealizedConversionCastOp>(exact))
    return kernel.b(exact);
  Operation *op = exact.getDefiningOp();
  if (!isa<arith::AndIOp, arith::OrIOp>(op))
    return true;
  if (!known.contains(exact)) {
    Expr x = weaken(kernel, op->getOperand(0), known),
         y = weaken(kernel, op->getOperand(1), known);
    known[exact] = isa<arith::AndIOp>(op) ? x & y : x | y;
  }
  return known[exact];
}

Inliner::Support Inliner::findSupport(OpResult tensor,
                                      ArrayRef<Index> indices) {
  if (!fuser.analysis.mayBeExcluded(tensor))
    return {true, true};
  Inliner probe(fuser, kernel);
  probe.isProbe = true;
  Expr live = probe.compute(tensor, indices).live;
  if (!live.getValue())
    return {live, true};
  DenseMap<Value, Expr> weakened;
  return {weaken(kernel, live.getValue(), weakened),
          !kernel.axes.uses<UnrealizedConversionCastOp>(live.getValue())};
}

/// A reduction that pairs each row of one tensor with each of another is best
/// with its lanes along the second's rows. Gives that axis of the second, if
/// the tensor does not lie so.
std::optional<unsigned>
Inliner::findAxisOfLanes(Value tensor, ArrayRef<Index> indices) const {
  const kernel::AxisInfo &axes = kernel.axes;
  SmallVector<Value> rows = axes.withRole(Role::Row);
  if (!inBody || rows.size() < 2 || indices.size() < 2 ||
      axes.of(Role::Width) || axes.of(Role::Depth) ||
      fuser.analysis.isQuadratic(tensor) ||
      !fuser.analysis.isQuadratic(fuser.getReader()) ||
      (kernel.axesOf(indices) & axes.of(rows.end()[-2])) ||
      !(kernel.axesOf(indices.back()) & axes.of(Role::Column)))
    return std::nullopt;
  for (auto [axis, index] : llvm::enumerate(indices.drop_back()))
    if (kernel.axesOf(index) == axes.of(rows.back()))
      return axis;
  return std::nullopt;
}

template <typename List>
static List moveToEnd(List list, unsigned place) {
  std::rotate(list.begin() + place, list.begin() + place + 1, list.end());
  return list;
}

Buffer Fuser::getTransposed(Value tensor, unsigned axis) {
  if (auto found = transposed.find({tensor, axis}); found != transposed.end())
    return found->second;
  Buffer buffer = function.allocate(
      {"transpose of " + nameOf(tensor), moveToEnd(shapeOf(tensor).vec(), axis),
       nameOf(reader) + " reads it many times over"},
      getStorage(tensor));
  emitKernel(Form::Loop, tensor, [&](Inliner &inliner) {
    Indices indices = addAxesOf(inliner.kernel, tensor);
    inliner.kernel.store(inliner.getElement(tensor, indices), buffer,
                         moveToEnd(indices, axis));
  });
  return transposed[{tensor, axis}] = buffer;
}

Element Inliner::load(Value tensor, ArrayRef<Index> indices) {
  if (std::optional<unsigned> axis = findAxisOfLanes(tensor, indices))
    return {kernel.load(fuser.getTransposed(tensor, *axis),
                        moveToEnd(Indices(indices), *axis))};
  Element element{kernel.load(fuser.getStored(tensor), indices)};
  if (fuser.analysis.isTiled(tensor))
    storedProducts.insert(element.value.getValue());
  if (auto result = dyn_cast<OpResult>(tensor)) {
    element.live = findSupport(result, indices).holds;
    if (fuser.hasMarkers(tensor))
      element.live = element.live & !equal(element.value, absentMarker);
  }
  return element;
}

void Fuser::emitPointwise(OpResult tensor, const Buffer &buffer) {
  SmallVector<int64_t> columns = plan.findStoredColumns(tensor);
  bool hasProducts = !columns.empty();
  // Unlike a loop, a sweep skips what is excluded.
  int64_t rank = typeOf(tensor).getRank();
  if (!hasProducts && rank > 1 && analysis.mayBeExcluded(tensor))
    columns = {rank - 2};
  emitKernel(columns.empty() ? Form::Loop : Form::Sweep, tensor,
             [&](Inliner &inliner) {
               KernelBuilder &kernel = inliner.kernel;
               Indices indices = addAxesOf(kernel, tensor, columns);
               if (!hasProducts)
                 kernel.keepLastRows();
               Element element =
                   inliner.computeAnew(tensor, indices, hasProducts);
               auto [support, isExact] = inliner.findSupport(tensor, indices);
               kernel.check(element);
               Expr value = element.value;
               if (!isExact) {
                 marked.insert(tensor);
                 value = select(element.live,
                                select(equal(value, absentMarker), 0.0, value),
                                absentMarker);
               }
               kernel.store({value}, buffer, indices, support);
             });
}

} // namespace attn::fusion
