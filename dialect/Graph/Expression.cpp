// Checks a formula and turns it into ops.

#include "Graph/Expression.h"

#include "Graph/Limits.h"
#include "Graph/Operators.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "llvm/Support/SaveAndRestore.h"

#include <cmath>

using namespace mlir;

namespace attn::graph {

using Kind = Formula::Kind;

static bool isFloat(ScalarType type) { return type >= ScalarType::F32; }

//===----------------------------------------------------------------------===//
// Checks
//===----------------------------------------------------------------------===//

static LogicalResult emitUnknownFunction(Location loc, const Formula &call) {
  SmallVector<std::string> functions;
  for (const Operator &function : getOperators()) {
    if (call.is(function.spelling))
      return emitError(loc) << "'" << call.getName() << "' takes "
                            << countOf(function.arity, "argument", "arguments")
                            << ", not " << call.getOperands().size();
    if (function.isFunction())
      functions.push_back(function.spelling.str());
  }
  return emitError(loc) << "unknown function '" << call.getName() << "'"
                        << suggest(call.getName(), functions);
}

static LogicalResult checkCall(Location loc, const Formula &call) {
  ArrayRef<Formula> operands = call.getOperands();
  const Operator *op = findOperator(call.getName(), operands.size());
  if (!op)
    return emitUnknownFunction(loc, call);
  if (op->precedence <= Precedence::Not)
    for (const Formula &condition : operands.take_front(call.is("if") ? 1 : 2))
      if (condition.getType() != ScalarType::Boolean)
        return emitError(condition.getLocOr(loc))
               << "'" << call.getName()
               << "' needs a boolean, not a number; compare it, as in 'x <> 0'";
  if (isFloat(call.getType()) && op->floatOp.empty() && !op->castType)
    return emitError(loc) << "'" << call.getName()
                          << "' needs integers; convert with i64(...)";
  return success();
}

static LogicalResult checkIntegers(Location loc, ArrayRef<Formula> subscripts) {
  for (const Formula &subscript : subscripts)
    if (isFloat(subscript.getType()))
      return emitError(subscript.getLocOr(loc))
             << "a subscript must be an integer; 'div' divides integers, and "
                "i64(...) converts";
  return success();
}

static LogicalResult checkFormula(Location around, const Formula &x,
                                  const IndexDomain &domain) {
  Location loc = x.getLocOr(around);
  if (x.getKind() == Kind::Letter)
    return domain.labels.findAxis(loc, x.getName());
  if (x.getTensor() && failed(domain.getSubscripts(loc, x)))
    return failure();
  for (const Formula &operand : x.getOperands())
    if (failed(checkFormula(loc, operand, domain)))
      return failure();
  return x.getKind() == Kind::Apply ? checkCall(loc, x)
                                    : checkIntegers(loc, x.getOperands());
}

//===----------------------------------------------------------------------===//
// Emission
//===----------------------------------------------------------------------===//

/// Writes an operator that has no op of its own in terms of those that do.
static Formula desugar(const Formula &x) {
  auto saturate = [&](int low, int high) {
    return call("min", call("max", call("i64", x[0]), low), high);
  };
  if (x.is("and"))
    return call("if", x[0], x[1], Formula::Number(false));
  if (x.is("or"))
    return call("if", x[0], Formula::Number(true), x[1]);
  if (x.is("relu"))
    return call("max", x[0], 0);
  if (x.is("-") && !x.isSum() && !isFloat(x.getType()))
    return call("-", 0, x[0]);
  if (x.is("i32"))
    return saturate(INT32_MIN, INT32_MAX);
  if (x.is("i8"))
    return saturate(INT8_MIN, INT8_MAX);
  return x.is("u8") ? saturate(0, UINT8_MAX) : x;
}

namespace {

/// Takes only formulas that have been checked.
struct ExpressionEmitter {
  Value emit(const Formula &x, ScalarType wanted);
  Value emitLiteral(Formula::Number number, ScalarType type);
  Value emitRead(const Formula &read);
  Value emitCast(const Formula &cast);
  Value emitCall(const Formula &call, ScalarType type);
  Value convert(Value value, ScalarType wanted);
  Type getType(ScalarType type);

  OpBuilder builder;
  /// Of the innermost formula that has one.
  Location loc;
  const IndexDomain &domain;
};

} // namespace

Type ExpressionEmitter::getType(ScalarType type) {
  if (isFloat(type))
    return type == ScalarType::F64 ? builder.getF64Type()
                                   : builder.getF32Type();
  return builder.getIntegerType(type == ScalarType::Integer ? 64 : 1);
}

Value ExpressionEmitter::convert(Value value, ScalarType wanted) {
  return convertScalarToDtype(builder, loc, value, getType(wanted),
                              /*isUnsignedCast=*/value.getType().isInteger(1));
}

Value ExpressionEmitter::emitLiteral(Formula::Number number, ScalarType type) {
  auto toAttribute = [&](auto value) -> TypedAttr {
    if (isFloat(type))
      return builder.getFloatAttr(getType(type), static_cast<double>(value));
    return builder.getIntegerAttr(getType(type), static_cast<int64_t>(value));
  };
  auto constant =
      arith::ConstantOp::create(builder, loc, std::visit(toAttribute, number));
  auto exact =
      std::visit([](auto value) { return static_cast<double>(value); }, number);
  if (auto rounded = dyn_cast<FloatAttr>(constant.getValue());
      rounded && std::islessgreater(rounded.getValueAsDouble(), exact))
    constant->setDiscardableAttr(exactName, builder.getF64FloatAttr(exact));
  return constant;
}

TypedAttr getExactValue(Operation *constant) {
  TypedAttr value = cast<arith::ConstantOp>(constant).getValue();
  auto exact = constant->getAttrOfType<FloatAttr>(exactName);
  return exact && isa<FloatAttr>(value) ? exact : value;
}

Value ExpressionEmitter::emitRead(const Formula &read) {
  auto subscripts =
      llvm::map_to_vector(*domain.getSubscripts(loc, read), [&](auto &x) {
        return emit(x, ScalarType::Integer);
      });
  return ExtractOp::create(builder, loc, read.getTensor(), subscripts);
}

Value ExpressionEmitter::emitCast(const Formula &cast) {
  Value value = emit(cast[0], std::max(cast[0].getType(), cast.getType()));
  if (cast.is("f32") && isFloat(cast[0].getType()))
    return ToF32Op::create(builder, loc, value);
  if (!cast.is("bf16") && !cast.is("f16"))
    return convert(value, cast.getType());
  Type narrow = getElementType(builder.getContext(), cast.getName());
  value = arith::TruncFOp::create(builder, loc, narrow, value);
  return arith::ExtFOp::create(builder, loc, builder.getF32Type(), value);
}

Value ExpressionEmitter::emitCall(const Formula &call, ScalarType type) {
  const Operator &op = *findOperator(call.getName(), call.getOperands().size());
  if (op.castType)
    return emitCast(call);
  if (call.is("present"))
    return PresentOp::create(builder, loc, emit(call[0], call[0].getType()));
  ScalarType operandType =
      op.isComparison() ? op.promote(call.getOperands()) : type;
  SmallVector<Value, 3> values;
  for (const Formula &operand : call.getOperands()) {
    bool isCondition = call.is("if") && values.empty();
    values.push_back(
        emit(operand, isCondition ? ScalarType::Boolean : operandType));
  }

  if (call.is("not"))
    return arith::XOrIOp::create(builder, loc, values[0],
                                 emitLiteral(true, type));
  if (op.isComparison() && isFloat(operandType))
    return arith::CmpFOp::create(builder, loc, op.floatPredicate, values[0],
                                 values[1]);
  if (op.isComparison())
    return arith::CmpIOp::create(builder, loc, op.integerPredicate, values[0],
                                 values[1]);
  StringAttr name =
      builder.getStringAttr(isFloat(type) ? op.floatOp : op.integerOp);
  return builder.create(loc, name, values, getType(type))->getResult(0);
}

Value ExpressionEmitter::emit(const Formula &x, ScalarType wanted) {
  assert(wanted >= x.getType() && "only a cast narrows");
  llvm::SaveAndRestore inside(loc, x.getLocOr(loc));
  Value value;
  if (x.getKind() == Kind::Literal)
    value = emitLiteral(x.getContents().number, wanted);
  else if (x.getKind() == Kind::Size)
    value = SizeOp::create(builder, loc, x.getContents().size);
  else if (x.getTensor())
    value = emitRead(x);
  else if (x.getKind() != Kind::Apply)
    value = builder.getBlock()->getArgument(
        x.asIndex().value_or(domain.labels.getLetters().find(x.getName())));
  else // Float arithmetic that feeds f64 is done in f64.
    value = emitCall(desugar(x), isFloat(x.getType()) ? wanted : x.getType());
  return convert(value, wanted);
}

LogicalResult checkExpressionLimits(Block &expression) {
  // One term takes several ops: its subscripts, conversions and operator.
  constexpr size_t mostOps = size_t{32} * maxExpressionSize,
                   deepest = size_t{4} * maxExpressionSize;
  struct Tree {
    size_t ops = 0, depth = 0;
  };
  DenseMap<Operation *, Tree> trees;
  for (Operation &op : expression) {
    Tree tree{1, 1};
    for (Value operand : op.getOperands()) {
      Tree part = trees.lookup(operand.getDefiningOp());
      tree = {tree.ops + part.ops, std::max(tree.depth, part.depth + 1)};
    }
    if (tree.ops > mostOps || tree.depth > deepest)
      return emitError(op.getLoc())
             << "the expression is past the limit of " << maxExpressionSize
             << " terms; split it into several ops";
    trees[&op] = tree;
  }
  return success();
}

LogicalResult buildExpression(Region &region, const IndexDomain &domain,
                              ArrayRef<Formula> values, Type wanted) {
  assert(region.empty() && "an expression is built only once");
  Location loc = withoutNames(region.getLoc());
  ExpressionEmitter emitter{OpBuilder(loc.getContext()), loc, domain};
  Block *block = emitter.builder.createBlock(&region);
  while (block->getNumArguments() < domain.shape.size())
    block->addArgument(emitter.builder.getI64Type(), loc);

  SmallVector<Value> results;
  for (const Formula &value : values) {
    if (failed(checkFormula(loc, value, domain)))
      return failure();
    ScalarType type = std::max(value.getType(), wanted ? getScalarType(wanted)
                                                       : ScalarType::Boolean);
    emitter.loc = value.getLocOr(loc);
    results.push_back(emitter.convert(emitter.emit(value, type),
                                      std::min(type, ScalarType::F32)));
  }
  YieldOp::create(emitter.builder, emitter.loc, results);
  return success();
}

LogicalResult buildSubscripts(Region &region, const IndexDomain &domain,
                              ArrayRef<Formula> subscripts) {
  Type integer = IntegerType::get(region.getContext(), 64);
  return failure(failed(buildExpression(region, domain, subscripts, integer)) ||
                 failed(checkIntegers(region.getLoc(), subscripts)));
}

} // namespace attn::graph
