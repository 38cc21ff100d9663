#include "Graph/Formula.h"

#include "Graph/Operators.h"

using namespace mlir;

namespace attn::graph {

ScalarType getScalarType(Type type) {
  if (type.isInteger())
    return type.isInteger(1) ? ScalarType::Boolean : ScalarType::Integer;
  return type.isF64() ? ScalarType::F64 : ScalarType::F32;
}

static ScalarType inferType(const Formula::Contents &x) {
  if (x.kind == Formula::Kind::Literal)
    return ScalarType(x.number.index());
  if (x.tensor)
    return getScalarType(typeOf(x.tensor).getComputeType());
  const Operator *op = findOperator(x.name, x.operands.size());
  if (!op)
    return ScalarType::Integer;
  if (x.name == "if")
    return std::max(x.operands[1].getType(), x.operands[2].getType());
  if (op->precedence <= Precedence::Compare || x.name == "present")
    return ScalarType::Boolean;
  return op->castType.value_or(op->promote(x.operands));
}

Formula::Formula(Contents contents) : type(inferType(contents)) {
  for (const Formula &operand : contents.operands)
    contents.indices |= operand.getIndices();
  node = std::make_shared<const Contents>(std::move(contents));
}

Formula::Formula(Number number)
    : Formula(Contents{.kind = Kind::Literal, .number = number}) {}

Formula::Formula(const SizeExpr &size)
    : Formula(Contents{.kind = size.asConstant() ? Kind::Literal : Kind::Size,
                       .number = size.asConstant().value_or(0),
                       .size = size.asConstant() ? SizeExpr() : size}) {}

Formula Formula::index(size_t axis) {
  assert(axis < 32 && "each index has one bit");
  return Formula(Contents{.kind = Kind::Index, .indices = 1U << axis});
}

SmallVector<Formula> allIndices(size_t rank) {
  return llvm::map_to_vector(llvm::seq(rank), Formula::index);
}

Formula Formula::read(Value tensor, ArrayRef<Formula> subscripts) {
  assert(subscripts.size() == typeOf(tensor).getRank() &&
         "a read has a subscript for each axis");
  return Formula(Contents{
      .kind = Kind::Element, .operands = subscripts, .tensor = tensor});
}

Formula at(Value tensor) {
  return Formula::read(tensor, allIndices(typeOf(tensor).getRank()));
}

Formula Formula::apply(StringRef name, ArrayRef<Formula> operands) {
  return Formula(Contents{Kind::Apply, {}, name.str(), operands});
}

//===----------------------------------------------------------------------===//
// From regions
//===----------------------------------------------------------------------===//

Formula Formula::literal(TypedAttr literal) {
  if (auto real = dyn_cast<FloatAttr>(literal))
    return real.getValueAsDouble();
  if (auto boolean = dyn_cast<BoolAttr>(literal))
    return Formula(Formula::Number(boolean.getValue()));
  return Formula(Formula::Number(cast<IntegerAttr>(literal).getInt()));
}

static Formula raiseConversion(Operation *op, const Formula &operand) {
  Type from = op->getOperand(0).getType(), to = op->getResult(0).getType();
  // Rounding to a narrow type widens again by itself.
  if (from.isBF16() || from.isF16())
    return operand;
  // Inside f64(...), only a cast keeps arithmetic in f32.
  if (to.isF64())
    return call("f64", from.isF32() ? call("real", operand) : operand);
  return call(spellConversion(op), operand);
}

static Formula raise(Operation *op, ArrayRef<Formula> operands) {
  if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
    Formula number = Formula::literal(getExactValue(constant));
    return constant.getType().isF64() ? call("f64", number) : number;
  }
  if (auto size = dyn_cast<SizeOp>(op))
    return size.getSize();
  if (auto read = dyn_cast<ExtractOp>(op))
    return Formula::read(read.getTensor(), operands);
  if (isConversion(op))
    return raiseConversion(op, operands[0]);
  if (isa<arith::XOrIOp>(op) && op->getResult(0).getType().isInteger(1))
    return !operands[0];
  return Formula::apply(findOperator(op)->spelling, operands);
}

SmallVector<Formula> raiseAll(Region &expression) {
  DenseMap<Value, Formula> known;
  auto lookUp = [&](ValueRange values) {
    SmallVector<Formula> found;
    for (Value value : values)
      if (!isa<TensorType>(value.getType()))
        found.push_back(known.at(value));
    return found;
  };
  for (BlockArgument axis : expression.getArguments())
    known.try_emplace(axis, Formula::index(axis.getArgNumber()));
  for (Operation &op : expression.front().without_terminator())
    known.try_emplace(op.getResult(0), raise(&op, lookUp(op.getOperands())));
  return lookUp(getYielded(expression));
}

Formula Formula::of(Region &expression) { return raiseAll(expression)[0]; }

//===----------------------------------------------------------------------===//
// Queries and algebra
//===----------------------------------------------------------------------===//

std::optional<unsigned> Formula::asIndex() const {
  if (getKind() != Kind::Index)
    return std::nullopt;
  return std::countr_zero(getIndices());
}

std::optional<double> Formula::asFloat() const {
  const double *real = std::get_if<double>(&node->number);
  return real ? std::optional(*real) : std::nullopt;
}

bool Formula::contains(function_ref<bool(const Formula &)> matches) const {
  return matches(*this) || llvm::any_of(getOperands(), [&](const Formula &x) {
           return x.contains(matches);
         });
}

bool Formula::hasMoreTermsThan(size_t limit) const {
  size_t terms = 0;
  return contains([&](const Formula &) { return ++terms > limit; });
}

size_t Formula::countFactors() const {
  if (is("*"))
    return 2;
  return (is("-") && !isSum()) ||
         llvm::is_contained({"/", "f64", "real", "f32", "bf16", "f16"},
                            getName());
}

bool Formula::isSameAs(const Formula &other) const {
  auto fields = [](const Contents &x) {
    return std::tie(x.kind, x.name, x.tensor, x.number, x.size, x.indices);
  };
  return node == other.node || (fields(*node) == fields(*other.node) &&
                                llvm::equal(getOperands(), other.getOperands(),
                                            std::mem_fn(&Formula::isSameAs)));
}

Formula
Formula::withIndices(ArrayRef<Formula> replacements,
                     function_ref<Formula(const Formula &)> fold) const {
  if (std::optional<unsigned> axis = asIndex())
    return replacements[*axis];
  if (getIndices() == 0)
    return *this;
  Contents copy = *node;
  copy.indices = 0;
  for (Formula &operand : copy.operands)
    operand = operand.withIndices(replacements, fold);
  Formula changed(std::move(copy));
  return fold ? fold(changed) : changed;
}

Formula operator+(const Formula &a, const Formula &b) {
  return a.isSameAs(0) ? b : b.isSameAs(0) ? a : call("+", a, b);
}

Formula operator-(const Formula &a, const Formula &b) {
  return b.isSameAs(0) ? a : a.isSameAs(0) ? -b : call("-", a, b);
}

Formula allHold(ArrayRef<Formula> conditions) {
  Formula all = conditions.front();
  for (const Formula &condition : conditions.drop_front())
    all = call("and", all, condition);
  return all;
}

Formula where(ArrayRef<Formula> conditions, const Formula &value) {
  return conditions.empty() ? value
                            : call("if", allHold(conditions), value, 0.0);
}

Formula flatten(ArrayRef<Formula> indices, ArrayRef<SizeExpr> shape) {
  Formula position = 0;
  for (auto [axis, index, size] : llvm::enumerate(indices, shape))
    position = axis == 0 ? index : position * size + index;
  return position;
}

SmallVector<Formula> selectAxes(const IndexSpace &space,
                                const IndexSpace::Axes &axes,
                                ArrayRef<Formula> labels) {
  return llvm::map_to_vector(axes, [&](const IndexSpace::Axis &axis) {
    SmallVector<Formula> indices;
    Shape sizes;
    for (unsigned label : axis) {
      indices.push_back(labels[label]);
      sizes.push_back(space.labels[label].size);
    }
    return flatten(indices, sizes);
  });
}

SmallVector<Formula> splitResultAxes(const IndexSpace &space,
                                     ArrayRef<Formula> indices) {
  SmallVector<Formula> labels(space.labels.size(), 0);
  for (auto [axis, index] : llvm::zip_equal(space.result, indices)) {
    Formula rest = index;
    for (unsigned label : llvm::reverse(axis)) {
      const SizeExpr &size = space.labels[label].size;
      labels[label] = label == axis.front() ? rest : call("mod", rest, size);
      rest = call("div", rest, size);
    }
  }
  return labels;
}

} // namespace attn::graph
