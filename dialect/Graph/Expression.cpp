// Types an expression and turns it into ops.

#include "Graph/Expression.h"

#include "Graph/GraphOps.h"
#include "Graph/Limits.h"
#include "Graph/Operators.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;

namespace attn::graph {

using Kind = Expression::Kind;
using Scalar = Expression::Type;

static Scalar classify(Type type) {
  if (type.isInteger())
    return type.isInteger(1) ? Scalar::Boolean : Scalar::Integer;
  return type.isF64() ? Scalar::F64 : Scalar::F32;
}

static bool isFloat(Scalar type) { return type >= Scalar::F32; }

/// The type that a cast gives, if `name` is one.
static std::optional<Scalar> getCastType(StringRef name) {
  return llvm::StringSwitch<std::optional<Scalar>>(name)
      .Case("f64", Scalar::F64)
      .Cases({"f32", "bf16", "f16"}, Scalar::F32)
      .Case("i64", Scalar::Integer)
      .Default(std::nullopt);
}

//===----------------------------------------------------------------------===//
// Typing
//===----------------------------------------------------------------------===//

/// Rewrites an operator that has no op of its own in terms of those that do.
static void desugar(Expression &call) {
  std::vector<Expression> &operands = call.operands;
  auto literal = [&](auto value) {
    return Expression::literal(call.loc, value);
  };
  auto saturate = [&]<typename Int>(Int) {
    using Limits = std::numeric_limits<Int>;
    call = Expression::apply(
        call.loc, "min",
        Expression::apply(
            call.loc, "max",
            Expression::apply(call.loc, "i64", std::move(operands[0])),
            literal(int64_t{Limits::min()})),
        literal(int64_t{Limits::max()}));
    call.operands[0].operands[0].type = call.operands[0].type = Scalar::Integer;
    call.operands[0].operands[1].type = call.operands[1].type = Scalar::Integer;
  };
  auto insert = [&](size_t position, Expression operand, Scalar type,
                    StringRef name) {
    operands.insert(operands.begin() + position, std::move(operand))->type =
        type;
    call.name = name;
  };

  if (call.name == "and")
    insert(2, literal(false), Scalar::Boolean, "if");
  else if (call.name == "or")
    insert(1, literal(true), Scalar::Boolean, "if");
  else if (call.name == "relu")
    insert(1, literal(int64_t{0}), Scalar::Integer, "max");
  else if (call.name == "-" && operands.size() == 1 &&
           !isFloat(operands[0].type))
    insert(0, literal(int64_t{0}), Scalar::Integer, "-");
  else if (call.name == "i32")
    saturate(int32_t{});
  else if (call.name == "i8")
    saturate(int8_t{});
  else if (call.name == "u8")
    saturate(uint8_t{});
}

static LogicalResult checkArity(const Expression &call) {
  if (findOperator(call.name, call.operands.size()))
    return success();
  SmallVector<std::string> functions;
  for (const Operator &function : getOperators()) {
    if (function.spelling == call.name)
      return emitError(call.loc)
             << "'" << call.name << "' takes "
             << countOf(function.arity, "argument", "arguments") << ", not "
             << call.operands.size();
    if (function.isFunction())
      functions.push_back(function.spelling.str());
  }
  return emitError(call.loc) << "unknown function '" << call.name << "'"
                             << suggest(call.name, functions);
}

/// The type that the operands of an arithmetic operator are promoted to.
static Scalar getOperandType(const Expression &call, const Operator &op) {
  Scalar type = op.integerOp.empty() ? Scalar::F32 : Scalar::Integer;
  for (const Expression &operand : call.operands)
    type = std::max(type, operand.type);
  return type;
}

/// Expects the operands to have their types.
static FailureOr<Scalar> typeCall(Expression &call) {
  if (failed(checkArity(call)))
    return failure();
  std::vector<Expression> &operands = call.operands;
  if (findOperator(call.name, operands.size())->precedence <= Precedence::Not)
    for (const Expression &condition :
         ArrayRef(operands).take_front(call.name == "if" ? 1 : 2))
      if (condition.type != Scalar::Boolean)
        return emitError(condition.loc)
               << "'" << call.name
               << "' needs a boolean, not a number; compare it, as in 'x <> 0'";

  desugar(call);
  if (std::optional<Scalar> type = getCastType(call.name))
    return *type;
  if (call.name == "not" || call.name == "present")
    return Scalar::Boolean;
  if (call.name == "if")
    return std::max(operands[1].type, operands[2].type);
  const Operator &op = *findOperator(call.name, operands.size());
  Scalar type = getOperandType(call, op);
  if (isFloat(type) && op.floatOp.empty())
    return emitError(call.loc)
           << "'" << call.name << "' needs integers; convert with i64(...)";
  return op.isComparison() ? Scalar::Boolean : type;
}

static LogicalResult checkSubscripts(ArrayRef<Expression> subscripts) {
  for (const Expression &subscript : subscripts)
    if (isFloat(subscript.type))
      return emitError(subscript.loc)
             << "a subscript must be an integer; 'div' divides integers, and "
                "i64(...) converts";
  return success();
}

static LogicalResult assignTypes(Expression &expression) {
  for (Expression &operand : expression.operands)
    if (failed(assignTypes(operand)))
      return failure();

  expression.type = Scalar::Integer;
  if (expression.kind == Kind::Literal) {
    expression.type = Scalar(expression.number.index());
  } else if (expression.kind == Kind::Element) {
    expression.type = classify(typeOf(expression.tensor).getComputeType());
    return checkSubscripts(expression.operands);
  } else if (expression.kind == Kind::Apply) {
    FailureOr<Scalar> type = typeCall(expression);
    if (failed(type))
      return failure();
    expression.type = *type;
  }
  return success();
}

//===----------------------------------------------------------------------===//
// Emission
//===----------------------------------------------------------------------===//

namespace {

class ExpressionEmitter {
public:
  ExpressionEmitter(Region &region, const IndexDomain &domain, Location loc)
      : builder(loc.getContext()), domain(domain) {
    assert(region.empty() && "an expression is built only once");
    size_t rank = domain.shape.size();
    block = builder.createBlock(&region, {},
                                SmallVector<Type>(rank, builder.getI64Type()),
                                SmallVector<Location>(rank, loc));
  }

  Value emit(const Expression &expression, Scalar wanted);
  SmallVector<Value> emitSubscripts(const Expression &element);
  Value convert(Location loc, Value value, Scalar wanted);

  LogicalResult yield(Location loc, ValueRange values) {
    YieldOp::create(builder, loc, values);
    return status;
  }

private:
  Type getType(Scalar type);
  Value emitLiteral(Location loc, Expression::Number number, Scalar type);
  Value emitCast(const Expression &cast);
  Value emitCall(const Expression &call, Scalar type);

  OpBuilder builder;
  const IndexDomain &domain;
  Block *block;
  LogicalResult status = success();
};

} // namespace

Type ExpressionEmitter::getType(Scalar type) {
  if (isFloat(type))
    return type == Scalar::F64 ? builder.getF64Type() : builder.getF32Type();
  return builder.getIntegerType(type == Scalar::Integer ? 64 : 1);
}

Value ExpressionEmitter::convert(Location loc, Value value, Scalar wanted) {
  return convertScalarToDtype(builder, loc, value, getType(wanted),
                              /*isUnsignedCast=*/value.getType().isInteger(1));
}

Value ExpressionEmitter::emitLiteral(Location loc, Expression::Number number,
                                     Scalar type) {
  auto toAttribute = [&](auto value) -> TypedAttr {
    if (isFloat(type))
      return builder.getFloatAttr(getType(type), static_cast<double>(value));
    return builder.getIntegerAttr(getType(type), static_cast<int64_t>(value));
  };
  return arith::ConstantOp::create(builder, loc,
                                   std::visit(toAttribute, number));
}

SmallVector<Value>
ExpressionEmitter::emitSubscripts(const Expression &element) {
  SmallVector<Value> values;
  for (auto [subscript, size] :
       llvm::zip_equal(element.operands, shapeOf(element.tensor))) {
    if (subscript.kind != Kind::Ellipsis ||
        size == domain.shape[subscript.axis]) {
      values.push_back(emit(subscript, Scalar::Integer));
      continue;
    }
    if (size != 1 && succeeded(status))
      status = emitError(element.loc)
               << "an axis of '...' is " << domain.shape[subscript.axis].str()
               << " here but " << size.str() << " in "
               << nameOf(element.tensor);
    values.push_back(emitLiteral(element.loc, int64_t{0}, Scalar::Integer));
  }
  return values;
}

Value ExpressionEmitter::emitCast(const Expression &cast) {
  const Expression &operand = cast.operands.front();
  Value value = emit(operand, std::max(operand.type, cast.type));
  if (cast.name != "bf16" && cast.name != "f16")
    return convert(cast.loc, value, cast.type);
  Type narrow =
      cast.name == "bf16" ? builder.getBF16Type() : builder.getF16Type();
  value = arith::TruncFOp::create(builder, cast.loc, narrow, value);
  return arith::ExtFOp::create(builder, cast.loc, builder.getF32Type(), value);
}

Value ExpressionEmitter::emitCall(const Expression &call, Scalar type) {
  if (call.name == "present")
    return PresentOp::create(builder, call.loc,
                             emit(call.operands[0], call.operands[0].type));
  const Operator &op = *findOperator(call.name, call.operands.size());
  Scalar operandType = op.isComparison() ? getOperandType(call, op) : type;
  SmallVector<Value, 3> values;
  for (const Expression &operand : call.operands) {
    bool isCondition = call.name == "if" && values.empty();
    values.push_back(
        emit(operand, isCondition ? Scalar::Boolean : operandType));
  }

  if (call.name == "not")
    return arith::XOrIOp::create(builder, call.loc, values[0],
                                 emitLiteral(call.loc, true, type));
  if (op.isComparison() && isFloat(operandType))
    return arith::CmpFOp::create(builder, call.loc, op.floatPredicate,
                                 values[0], values[1]);
  if (op.isComparison())
    return arith::CmpIOp::create(builder, call.loc, op.integerPredicate,
                                 values[0], values[1]);
  StringAttr name =
      builder.getStringAttr(isFloat(type) ? op.floatOp : op.integerOp);
  return builder.create(call.loc, name, values, getType(type))->getResult(0);
}

Value ExpressionEmitter::emit(const Expression &expression, Scalar wanted) {
  assert(wanted >= expression.type && "only a cast narrows");
  Location loc = expression.loc;
  Value value;
  if (expression.kind == Kind::Literal)
    value = emitLiteral(loc, expression.number, wanted);
  else if (expression.kind == Kind::Size)
    value = SizeOp::create(builder, loc, expression.size);
  else if (expression.kind == Kind::Element)
    value = ExtractOp::create(builder, loc, expression.tensor,
                              emitSubscripts(expression));
  else if (expression.kind != Kind::Apply)
    value = block->getArgument(expression.axis);
  else if (getCastType(expression.name))
    value = emitCast(expression);
  else // Float arithmetic that feeds f64 is done in f64.
    value = emitCall(expression,
                     isFloat(expression.type) ? wanted : expression.type);
  return convert(loc, value, wanted);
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
                              Expression value, Type wanted) {
  if (failed(domain.resolve(value)) || failed(assignTypes(value)))
    return failure();
  Scalar type = wanted ? std::max(value.type, classify(wanted)) : value.type;
  ExpressionEmitter emitter(region, domain, value.loc);
  Value result = emitter.emit(value, type);
  return emitter.yield(value.loc, emitter.convert(value.loc, result,
                                                  std::min(type, Scalar::F32)));
}

LogicalResult buildSubscripts(Region &region, const IndexDomain &domain,
                              Expression element) {
  if (failed(domain.resolve(element)) || failed(assignTypes(element)))
    return failure();
  ExpressionEmitter emitter(region, domain, element.loc);
  return emitter.yield(element.loc, emitter.emitSubscripts(element));
}

LogicalResult buildSubscripts(Region &region, const IndexDomain &domain,
                              std::vector<Expression> subscripts) {
  for (Expression &subscript : subscripts)
    if (failed(domain.resolve(subscript)) || failed(assignTypes(subscript)))
      return failure();
  if (failed(checkSubscripts(subscripts)))
    return failure();
  Location loc = withoutNames(region.getLoc());
  ExpressionEmitter emitter(region, domain, loc);
  return emitter.yield(
      loc, llvm::map_to_vector(subscripts, [&](const Expression &subscript) {
        return emitter.emit(subscript, Scalar::Integer);
      }));
}

} // namespace attn::graph
