#include "Codegen/Emitter.h"

#include "Kernel/KernelOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace attn {

Value Expr::getValue() const {
  const Value *value = std::get_if<Value>(&content);
  return value ? *value : Value();
}

std::optional<int64_t> Expr::getConstant() const {
  if (const int64_t *literal = std::get_if<int64_t>(&content))
    return *literal;
  APInt bits;
  if (!getValue() || !matchPattern(getValue(), m_ConstantInt(&bits)))
    return std::nullopt;
  return bits.getBitWidth() == 1 ? bits.getBoolValue() : bits.trySExtValue();
}

namespace {

/// Two operands brought to one type.
struct Operands {
  Operands(const Expr &a, const Expr &b)
      : emitter(*(a.getEmitter() ? a : b).getEmitter()),
        type((a.getEmitter() ? a : b).getType()), left(emitter.value(a, type)),
        right(emitter.value(b, type)) {}
  bool areFloat() const { return isa<FloatType>(getElementTypeOrSelf(type)); }

  Emitter &emitter;
  Type type;
  Value left, right;
};

template <typename IntOp, typename FloatOp = IntOp>
Expr binary(const Expr &a, const Expr &b, auto onLiterals) {
  if (!a.getEmitter() && !b.getEmitter()) {
    int64_t result =
        onLiterals(a.getConstant().value_or(0), b.getConstant().value_or(1));
    return a.isBool() && b.isBool() ? Expr(result != 0) : result;
  }
  Operands x(a, b);
  return x.areFloat() ? x.emitter.make<FloatOp>(x.left, x.right)
                      : x.emitter.make<IntOp>(x.left, x.right);
}

Expr compare(const Expr &a, const Expr &b, arith::CmpIPredicate onInts,
             arith::CmpFPredicate onFloats, auto onLiterals) {
  if (!a.getEmitter() && !b.getEmitter())
    return onLiterals(a.getConstant(), b.getConstant());
  Operands x(a, b);
  return x.areFloat() ? x.emitter.make<arith::CmpFOp>(onFloats, x.left, x.right)
                      : x.emitter.make<arith::CmpIOp>(onInts, x.left, x.right);
}

} // namespace

Expr operator+(const Expr &a, const Expr &b) {
  return binary<arith::AddIOp, arith::AddFOp>(a, b, std::plus());
}
Expr operator-(const Expr &a, const Expr &b) {
  return binary<arith::SubIOp, arith::SubFOp>(a, b, std::minus());
}
Expr operator*(const Expr &a, const Expr &b) {
  return binary<arith::MulIOp, arith::MulFOp>(a, b, std::multiplies());
}
Expr operator/(const Expr &a, const Expr &b) {
  return binary<arith::DivUIOp, arith::DivFOp>(a, b, std::divides());
}
Expr operator%(const Expr &a, const Expr &b) {
  return binary<arith::RemUIOp>(a, b, std::modulus());
}
Expr ceilDiv(const Expr &a, const Expr &b) { return (a + (b - 1)) / b; }
Expr roundUp(const Expr &a, const Expr &multiple) {
  return ceilDiv(a, multiple) * multiple;
}
Expr min(const Expr &a, const Expr &b) {
  return binary<arith::MinSIOp, arith::MinimumFOp>(a, b, std::ranges::min);
}
Expr max(const Expr &a, const Expr &b) {
  return binary<arith::MaxSIOp, arith::MaximumFOp>(a, b, std::ranges::max);
}

Expr operator<(const Expr &a, const Expr &b) {
  return compare(a, b, arith::CmpIPredicate::slt, arith::CmpFPredicate::OLT,
                 std::less());
}
Expr operator<=(const Expr &a, const Expr &b) {
  return compare(a, b, arith::CmpIPredicate::sle, arith::CmpFPredicate::OLE,
                 std::less_equal());
}
Expr operator>(const Expr &a, const Expr &b) { return b < a; }
Expr operator>=(const Expr &a, const Expr &b) { return b <= a; }
Expr equal(const Expr &a, const Expr &b) {
  return compare(a, b, arith::CmpIPredicate::eq, arith::CmpFPredicate::OEQ,
                 std::equal_to());
}

Expr operator&(const Expr &a, const Expr &b) {
  return binary<arith::AndIOp>(a, b, std::bit_and());
}
Expr operator|(const Expr &a, const Expr &b) {
  return binary<arith::OrIOp>(a, b, std::bit_or());
}
Expr operator^(const Expr &a, const Expr &b) {
  return binary<arith::XOrIOp>(a, b, std::bit_xor());
}

Expr select(const Expr &condition, const Expr &a, const Expr &b) {
  Emitter *emitter = condition.getEmitter();
  Type type = a.getEmitter()   ? a.getType()
              : b.getEmitter() ? b.getType()
                               : Type();
  if (std::optional<int64_t> known = condition.getConstant()) {
    const Expr &chosen = *known ? a : b;
    return type ? (a.getEmitter() ? a : b).getEmitter()->constant(chosen, type)
                : chosen;
  }
  Value left = emitter->value(a, type);
  return emitter->make<arith::SelectOp>(condition, left,
                                        emitter->value(b, type));
}

SmallVector<Expr> delinearize(Expr position, ArrayRef<Expr> extents) {
  SmallVector<Expr> indices(extents.size());
  for (size_t i = extents.size(); i-- > 1;) {
    // An empty shape has no positions, but its code must still be defined.
    Expr extent = max(extents[i], 1);
    indices[i] = position % extent;
    position = position / extent;
  }
  if (!indices.empty())
    indices.front() = position;
  return indices;
}

Type Emitter::getRealType() {
  return kernel::getRealType(getInsertionBlock()->getParentOp());
}

Value Emitter::value(const Expr &expr, Type type) {
  if (const Value *value = std::get_if<Value>(&expr.content))
    return *value;
  if (!type)
    type = expr.isBool() ? Type(getI1Type()) : getIndexType();
  Type element = getElementTypeOrSelf(type);
  const double *real = std::get_if<double>(&expr.content);
  int64_t whole = expr.getConstant().value_or(0);
  TypedAttr attribute;
  if (isa<FloatType>(element))
    attribute =
        getFloatAttr(element, real ? *real : static_cast<double>(whole));
  else
    attribute =
        element.isInteger(128)
            ? getIntegerAttr(element, APInt(128, whole, /*isSigned=*/true))
            : getIntegerAttr(element, whole);
  if (auto vector = dyn_cast<VectorType>(type))
    attribute = DenseElementsAttr::get(vector, Attribute(attribute));
  return arith::ConstantOp::create(*this, attribute);
}

OpFoldResult Emitter::fold(const Expr &index) {
  std::optional<int64_t> known = index.getConstant();
  return known ? OpFoldResult(getIndexAttr(*known)) : index.getValue();
}

Expr Emitter::unfold(OpFoldResult index) {
  std::optional<int64_t> known = getConstantIntValue(index);
  return known ? *known : (*this)(cast<Value>(index));
}

Expr Emitter::indexCast(const Expr &expr, Type type) {
  Value from = value(expr, type);
  if (from.getType() == type)
    return (*this)(from);
  if (!from.getType().isInteger() || !type.isInteger())
    return make<arith::IndexCastOp>(type, from);
  return from.getType().getIntOrFloatBitWidth() < type.getIntOrFloatBitWidth()
             ? make<arith::ExtSIOp>(type, from)
             : make<arith::TruncIOp>(type, from);
}

void Emitter::forRange(const Expr &begin, const Expr &end, const Expr &step,
                       function_ref<void(Expr)> body) {
  std::optional<int64_t> first = begin.getConstant(), last = end.getConstant(),
                         stride = step.getConstant();
  if (!first || !last || !stride || *last - *first > *stride)
    forRange(begin, end, step, {}, body);
  else if (*first < *last)
    body(begin);
}

void Emitter::forRange(const Expr &begin, const Expr &end, const Expr &step,
                       ArrayRef<Value *> carried,
                       function_ref<void(Expr)> body) {
  Type type;
  for (const Expr *bound : {&begin, &end, &step})
    if (bound->getEmitter())
      type = bound->getType();
  auto current = llvm::make_pointee_range(carried);
  Value from = value(begin, type), to = value(end, type);
  auto loop = scf::ForOp::create(
      *this, from, to, value(step, type), llvm::to_vector(current),
      [](OpBuilder &, Location, Value, ValueRange) {});
  InsertionGuard guard(*this);
  setInsertionPointToStart(loop.getBody());
  llvm::copy(loop.getRegionIterArgs(), current.begin());
  body((*this)(loop.getInductionVar()));
  scf::YieldOp::create(*this, llvm::to_vector(current));
  llvm::copy(loop.getResults(), current.begin());
}

void Emitter::forNest(ArrayRef<Expr> counts,
                      function_ref<void(ArrayRef<Expr>)> body) {
  if (counts.empty())
    return body({});
  forNest(counts.drop_back(), [&](ArrayRef<Expr> outer) {
    forRange(0, counts.back(), 1, [&](const Expr &index) {
      body(llvm::to_vector(llvm::concat<const Expr>(outer, ArrayRef(index))));
    });
  });
}

void Emitter::whileLoop(function_ref<Expr()> condition,
                        function_ref<void()> body) {
  auto loop = scf::WhileOp::create(*this, TypeRange(), ValueRange());
  InsertionGuard guard(*this);
  createBlock(&loop.getBefore());
  emit<scf::ConditionOp>(condition(), ValueRange());
  createBlock(&loop.getAfter());
  body();
  scf::YieldOp::create(*this);
}

void Emitter::ifThen(const Expr &condition, function_ref<void()> then,
                     function_ref<void()> otherwise) {
  if (std::optional<int64_t> known = condition.getConstant()) {
    if (function_ref<void()> taken = *known ? then : otherwise)
      taken();
    return;
  }
  auto branch = scf::IfOp::create(*this, condition.getValue(),
                                  static_cast<bool>(otherwise));
  InsertionGuard guard(*this);
  setInsertionPointToStart(branch.thenBlock());
  then();
  if (otherwise) {
    setInsertionPointToStart(branch.elseBlock());
    otherwise();
  }
}

Expr Emitter::choose(const Expr &condition, function_ref<Expr()> then,
                     function_ref<Expr()> otherwise) {
  Type type;
  auto yield = [&](function_ref<Expr()> branch) {
    return [&, branch](OpBuilder &, Location) {
      type = emit<scf::YieldOp>(value(branch(), type)).getOperand(0).getType();
    };
  };
  return (*this)(
      emit<scf::IfOp>(condition, yield(then), yield(otherwise)).getResult(0));
}

Value Emitter::allocate(Type element, const Expr &count) {
  return emit<memref::AllocOp>(MemRefType::get(ShapedType::kDynamic, element),
                               count);
}

Value Emitter::stack(MemRefType type) {
  Operation *scope = getInsertionBlock()->getParentOp();
  while (!scope->hasTrait<OpTrait::AutomaticAllocationScope>() ||
         isa<scf::ForOp>(scope))
    scope = scope->getParentOp();
  InsertionGuard guard(*this);
  setInsertionPointToStart(&scope->getRegion(0).front());
  return memref::AllocaOp::create(*this, type);
}

Variable::Variable(Emitter &b, const Expr &initial, Type type) : b(b) {
  Value value = b.value(initial, type);
  slot = b.stack(MemRefType::get({}, value.getType()));
  set(b(value));
}

Expr Variable::get() const { return b(memref::LoadOp::create(b, slot)); }

void Variable::set(const Expr &value) const {
  memref::StoreOp::create(b, b.value(value, getElementTypeOrSelf(slot)), slot);
}

} // namespace attn
