// The constraints and result types of each op, shared by the builder and the
// verifier. The numbers are those of docs/language.md.

#include "Graph/GraphOps.h"
#include "Graph/Limits.h"
#include "Graph/Operators.h"
#include "Graph/Pattern.h"

using namespace mlir;

namespace attn::graph {

using Types = FailureOr<SmallVector<Type>>;

static Types oneResult(Operation *op, Type elementType, Shape shape) {
  Type type = getTensorType(op->getLoc(), elementType, std::move(shape));
  return type ? Types(SmallVector<Type>{type}) : Types();
}

static Type getComputeType(Value tensor) {
  return typeOf(tensor).getComputeType();
}

static Type getF32(Operation *op) { return Float32Type::get(op->getContext()); }
static Type getI1(Operation *op) {
  return IntegerType::get(op->getContext(), 1);
}
static Type getI64(Operation *op) {
  return IntegerType::get(op->getContext(), 64);
}

LogicalResult detail::verifyResultTypes(Operation *op) {
  Types types = cast<TensorOp>(op).inferTypes();
  if (failed(types))
    return failure();
  if (!llvm::equal(*types, op->getResultTypes()))
    return op->emitOpError("must have the result types ") << *types;
  return success();
}

/// Checks that `labels` has a letter for each axis, and that `axes` exist.
static LogicalResult checkAxes(Operation *op, StringRef labels, Value tensor,
                               ArrayRef<int64_t> axes = {}) {
  FailureOr<Labels> parsed = Labels::of(op->getLoc(), labels, tensor);
  if (failed(parsed))
    return failure();
  if (parsed->getLetters() != labels)
    return op->emitOpError("needs exactly one letter for each axis");
  int64_t previous = -1;
  for (int64_t axis : axes)
    if (axis <= std::exchange(previous, axis) || axis >= std::ssize(labels))
      return op->emitOpError("needs increasing axes below the rank");
  return success();
}

static InFlightDiagnostic emitMismatch(Location loc, char label,
                                       const SizeExpr &a, StringRef inA,
                                       const SizeExpr &b, StringRef inB) {
  return emitError(loc) << "axis '" << label << "' is " << a.str() << " in "
                        << inA << " but " << b.str() << " in " << inB;
}

static LogicalResult checkOperandCount(Operation *op, size_t most) {
  if (op->getNumOperands() > most)
    return emitError(op->getLoc()) << op->getName().getStringRef()
                                   << " has a limit of " << most << " operands";
  return success();
}

static LogicalResult checkExtent(Operation *op, const SizeExpr &size) {
  if (std::optional<std::string> reason = whyNotAnExtent(size))
    return emitError(op->getLoc()) << *reason;
  return success();
}

static Shape resizeAxis(Value tensor, size_t axis, const SizeExpr &size) {
  Shape shape = shapeOf(tensor);
  shape[axis] = size;
  return shape;
}

//===----------------------------------------------------------------------===//
// Expressions
//===----------------------------------------------------------------------===//

namespace {

/// Checks the expressions of one op.
class ExpressionChecker {
public:
  /// For expressions with no indices.
  ExpressionChecker() = default;
  /// `source`, if there is one, is the operand that `shape` is taken from.
  ExpressionChecker(StringRef labels, ArrayRef<SizeExpr> shape,
                    Value source = {})
      : labels(labels), shape(shape), origins(shape.size(), source) {}

  LogicalResult check(Region &region, size_t valueCount);
  /// Checks a region, if it is not empty, that gives `what` as a `type`.
  LogicalResult check(Region &region, Type type, StringRef what);
  LogicalResult checkPosition(Region &region, size_t rank);
  LogicalResult checkSubscripts(Location loc, Value tensor, ValueRange indices);

private:
  StringRef labels;
  ArrayRef<SizeExpr> shape;
  /// For each label, a tensor with an axis that agrees with it.
  SmallVector<Value> origins;
};

} // namespace

static bool isAllowedInExpression(Operation *op) {
  auto isScalar = [](Type type) {
    return type.isSignlessInteger(1) || type.isSignlessInteger(64) ||
           isa<Float64Type, Float32Type, BFloat16Type, Float16Type>(type);
  };
  return llvm::all_of(op->getResultTypes(), isScalar) &&
         (isa<ExtractOp, SizeOp, YieldOp, arith::ConstantOp>(op) ||
          isConversion(op) || findOperator(op));
}

LogicalResult ExpressionChecker::checkSubscripts(Location loc, Value tensor,
                                                 ValueRange indices) {
  for (auto [value, size] : llvm::zip_equal(indices, shapeOf(tensor))) {
    auto index = dyn_cast<BlockArgument>(value);
    if (!index || index.getArgNumber() >= shape.size())
      continue;
    unsigned axis = index.getArgNumber();
    Value &origin = origins[axis];
    if (size != shape[axis])
      return emitMismatch(loc, labels[axis], shape[axis],
                          origin ? nameOf(origin) : "'sizes'", size,
                          nameOf(tensor))
             << "; if that is meant, write the subscript as '" << labels[axis]
             << " + 0'";
    origin = origin ? origin : tensor;
  }
  return success();
}

LogicalResult ExpressionChecker::check(Region &region, size_t valueCount) {
  Operation *owner = region.getParentOp();
  Block &block = region.front();
  if (!llvm::equal(block.getArgumentTypes(),
                   SmallVector<Type>(shape.size(), getI64(owner))))
    return owner->emitOpError("needs one i64 argument for each index");
  if (block.empty() || !isa<YieldOp>(block.back()) ||
      getYielded(region).size() != valueCount)
    return owner->emitOpError("must yield ")
           << countOf(valueCount, "value", "values");

  for (Operation &op : block) {
    if (!isAllowedInExpression(&op))
      return op.emitOpError("cannot be part of an expression");
    auto read = dyn_cast<ExtractOp>(op);
    if (read && failed(checkSubscripts(op.getLoc(), read.getTensor(),
                                       read.getSubscripts())))
      return failure();
    auto size = dyn_cast<SizeOp>(op);
    if (size && failed(checkExtent(&op, size.getSize())))
      return failure();
  }
  return checkExpressionLimits(block);
}

LogicalResult ExpressionChecker::check(Region &region, Type type,
                                       StringRef what) {
  if (region.empty())
    return success();
  if (failed(check(region, /*valueCount=*/1)))
    return failure();
  Type yielded = getYielded(region).front().getType();
  if (yielded != type)
    return emitError(region.front().back().getLoc())
           << what << " must be " << describeKind(type) << ", not "
           << describeKind(yielded);
  return success();
}

LogicalResult ExpressionChecker::checkPosition(Region &region, size_t rank) {
  if (failed(check(region, rank)))
    return failure();
  if (!llvm::all_of(getYielded(region).getTypes(),
                    [](Type index) { return index.isInteger(64); }))
    return region.getParentOp()->emitOpError("needs i64 subscripts");
  return success();
}

LogicalResult ExtractOp::verify() {
  if (getSubscripts().size() != getTensor().getType().getRank())
    return emitOpError("needs one subscript for each axis");
  return success();
}

Types MapOp::inferTypes() {
  ArrayRef<SizeExpr> shape = getType().getShape();
  if (failed(checkAxes(*this, getLabels(), getResult())) ||
      failed(ExpressionChecker(getLabels(), shape).check(getBody(), 1)))
    return failure();
  return oneResult(*this, getYielded(getBody()).front().getType(), shape);
}

Types MaskOp::inferTypes() {
  Type type = getComputeType(getInput());
  ExpressionChecker checker(getLabels(), shapeOf(getInput()), getInput());
  if (failed(checkAxes(*this, getLabels(), getInput())) ||
      failed(checker.check(getPredicate(), getI1(*this), "the predicate")) ||
      failed(checker.check(getFill(), type, "the fill")))
    return failure();
  return oneResult(*this, type, shapeOf(getInput()));
}

Types DropoutOp::inferTypes() {
  ExpressionChecker checker;
  if (failed(checkAxes(*this, getLabels(), getInput(), getSharedAxes())) ||
      failed(checker.check(getRate(), getF32(*this), "the rate")) ||
      failed(checker.check(getSeed(), getI64(*this), "the seed")))
    return failure();
  if (getStream() > UINT32_MAX) // (C2)
    return mlir::emitError(getLoc())
           << "a stream must be from 0 to " << UINT32_MAX;
  return oneResult(*this, getF32(*this), shapeOf(getInput()));
}

Types UpdateOp::inferTypes() {
  Value target = getTarget(), source = getSource();
  // Chains of updates are followed before dominance is verified.
  Operation *previous = target.getDefiningOp();
  if (previous && (previous->getBlock() != (*this)->getBlock() ||
                   !previous->isBeforeInBlock(*this)))
    return emitOpError("must come after its target");
  // update (C1)
  Type type = getComputeType(target);
  if (getComputeType(source) != type)
    return mlir::emitError(getLoc())
           << "an element of " << nameOf(target) << " is " << describeKind(type)
           << " but one of " << nameOf(source) << " is "
           << describeKind(getComputeType(source)) << "; cast it in a map";
  // update (C2)
  ExpressionChecker checker(getLabels(), shapeOf(source), source);
  if (failed(checkAxes(*this, getLabels(), source)) ||
      failed(checker.checkPosition(getPosition(), shapeOf(target).size())) ||
      failed(checker.checkSubscripts(getLoc(), target,
                                     getYielded(getPosition()))) ||
      failed(checker.check(getPredicate(), getI1(*this), "the predicate")))
    return failure();
  return oneResult(*this, type, shapeOf(target));
}

Types ScatterOp::inferTypes() {
  ArrayRef<SizeExpr> shape = getType().getShape();
  ExpressionChecker checker(getLabels(), shapeOf(getSource()), getSource());
  if (failed(checkAxes(*this, getLabels(), getSource())) ||
      failed(checker.checkPosition(getPosition(), shape.size())))
    return failure();
  return oneResult(*this, getF32(*this), shape);
}

Types StopGradientOp::inferTypes() {
  return oneResult(*this, getComputeType(getInput()), shapeOf(getInput()));
}

//===----------------------------------------------------------------------===//
// Ops on an index space
//===----------------------------------------------------------------------===//

template <typename OpT>
static FailureOr<IndexSpace> resolveIndexSpace(OpT op) {
  for (NamedAttribute size : op.getSizes())
    if (!isa<SizeAttr>(size.getValue()))
      return op.emitOpError("needs a size for ") << size.getName();
  return IndexSpace::resolve(op.getLoc(), op.getPattern(), op->getOperands(),
                             getNamedSizes(op.getSizes()),
                             /*broadcast=*/std::is_same_v<OpT, EinsumOp>);
}

IndexSpace EinsumOp::getIndexSpace() { return *resolveIndexSpace(*this); }
IndexSpace RearrangeOp::getIndexSpace() { return *resolveIndexSpace(*this); }

Types EinsumOp::inferTypes() {
  if (failed(checkOperandCount(*this, maxEinsumOperands)))
    return failure();
  FailureOr<IndexSpace> space = resolveIndexSpace(*this);
  if (failed(space))
    return failure();
  return oneResult(*this, getF32(*this), space->getShape(space->result));
}

Types RearrangeOp::inferTypes() {
  FailureOr<IndexSpace> space = resolveIndexSpace(*this);
  if (failed(space))
    return failure();
  // rearrange (C1)
  for (unsigned label : llvm::seq<unsigned>(space->labels.size()))
    if (llvm::count(labelsIn(space->operands.front()), label) != 1 ||
        llvm::count(labelsIn(space->result), label) != 1)
      return mlir::emitError(getLoc())
             << "axis '" << space->labels[label].name
             << "' must occur once on each side of a rearrange";
  return oneResult(*this, getComputeType(getInput()),
                   space->getShape(space->result));
}

//===----------------------------------------------------------------------===//
// Ops along axes
//===----------------------------------------------------------------------===//

Types SoftmaxOp::inferTypes() {
  size_t count = getInputs().size();
  if (count == 0 || getLabels().size() != count ||
      getInputAxes().size() != count ||
      !llvm::is_contained({count, count + 1, count + 3}, getNumResults()))
    return emitOpError("needs labels, axes and a result for each input");
  if (failed(checkOperandCount(*this, maxOperands)))
    return failure();
  // softmax (C1)
  if (count == 1 && getAxes(0).empty())
    return mlir::emitError(getLoc())
           << "a softmax needs an axis to be over, as in 'over \"t\"'";

  SmallVector<Type> types;
  Shape rows;
  for (auto [i, input] : llvm::enumerate(getInputs())) {
    if (failed(checkAxes(*this, getLabels(i), input, getAxes(i))))
      return failure();
    Shape kept = dropAxes(shapeOf(input).vec(), getAxes(i));
    // softmax (C2)
    if (i > 0 && kept != rows)
      return mlir::emitError(getLoc())
             << "the axes that the softmax is not over are " << spellShape(rows)
             << " in " << nameOf(getInputs().front()) << " but "
             << spellShape(kept) << " in " << nameOf(input);
    rows = kept;
    types.push_back(getTensorType(getLoc(), getF32(*this), shapeOf(input)));
  }
  types.resize(getNumResults(), getTensorType(getLoc(), getF32(*this), rows));
  return types;
}

/// Booleans are counted.
static Type getAccumulatorType(Operation *op, Value input) {
  return getComputeType(input).isInteger() ? getI64(op) : getF32(op);
}

Types ReduceOp::inferTypes() {
  if (failed(checkAxes(*this, getLabels(), getInput(), getAxes())))
    return failure();
  // reduce (C1)
  if (getAxes().empty())
    return mlir::emitError(getLoc()) << "a reduce needs an axis to be over";
  return oneResult(*this, getAccumulatorType(*this, getInput()),
                   dropAxes(shapeOf(getInput()).vec(), getAxes()));
}

Types ScanOp::inferTypes() {
  if (failed(checkAxes(*this, getLabels(), getInput(), int64_t(getAxis()))))
    return failure();
  // scan (C2)
  if (Value starts = getSegments();
      starts && (getComputeType(starts) != getI1(*this) ||
                 shapeOf(starts) != shapeOf(getInput())))
    return mlir::emitError(getLoc())
           << "the segments must be bool" << spellShape(shapeOf(getInput()))
           << ", but " << nameOf(starts) << " is " << typeOf(starts).str();
  return oneResult(*this, getAccumulatorType(*this, getInput()),
                   shapeOf(getInput()));
}

Types SliceOp::inferTypes() {
  if (failed(checkAxes(*this, getLabels(), getInput(), int64_t(getAxis()))))
    return failure();
  // slice (C2): what only the call's sizes can tell becomes a requirement.
  const SizeExpr &whole = shapeOf(getInput())[getAxis()];
  SizeExpr length = getStop() - getStart();
  if (llvm::any_of(Shape{getStart(), length, whole - getStop()},
                   whyNotAnExtent))
    return mlir::emitError(getLoc())
           << "cannot slice from " << getStart().str() << " to "
           << getStop().str() << ": axis '" << getLabels()[getAxis()] << "' of "
           << nameOf(getInput()) << " is " << whole.str();
  return oneResult(*this, getComputeType(getInput()),
                   resizeAxis(getInput(), getAxis(), length));
}

Types PadOp::inferTypes() {
  // pad (C1), (C2)
  if (failed(checkAxes(*this, getLabels(), getInput(), int64_t(getAxis()))) ||
      failed(checkExtent(*this, getBefore())) ||
      failed(checkExtent(*this, getAfter())))
    return failure();
  // pad (C3)
  Type type = getComputeType(getInput());
  if (!excludes() && getFillAttr().getType() != type &&
      !(type.isF32() && getFillAttr().getType().isF64()))
    return mlir::emitError(getLoc())
           << "the fill must be " << describeKind(type) << ", not "
           << describeKind(getFillAttr().getType());
  SizeExpr length = getBefore() + shapeOf(getInput())[getAxis()] + getAfter();
  return oneResult(*this, type, resizeAxis(getInput(), getAxis(), length));
}

Types ConcatOp::inferTypes() {
  if (getInputs().empty())
    return emitOpError("needs an operand");
  if (failed(checkOperandCount(*this, maxOperands)))
    return failure();
  Value first = getInputs().front();
  SizeExpr length;
  for (Value input : getInputs()) {
    if (failed(checkAxes(*this, getLabels(), input, int64_t(getAxis()))))
      return failure();
    // concat (C2)
    for (auto [axis, a, b] : llvm::enumerate(shapeOf(first), shapeOf(input)))
      if (axis != getAxis() && a != b)
        return emitMismatch(getLoc(), getLabels()[axis], a, nameOf(first), b,
                            nameOf(input));
    // concat (C3)
    if (getComputeType(input) != getComputeType(first))
      return mlir::emitError(getLoc())
             << "an element of " << nameOf(first) << " is "
             << describeKind(getComputeType(first)) << " but one of "
             << nameOf(input) << " is " << describeKind(getComputeType(input));
    length = length + shapeOf(input)[getAxis()];
  }
  return oneResult(*this, getComputeType(first),
                   resizeAxis(first, getAxis(), length));
}

} // namespace attn::graph
