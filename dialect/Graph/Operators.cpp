#include "Graph/Operators.h"

using namespace mlir;

namespace attn::graph {

ArrayRef<Operator> getOperators() {
  using enum Precedence;
  using I = arith::CmpIPredicate;
  using F = arith::CmpFPredicate;
  constexpr auto castTo = [](StringRef spelling, ScalarType type) {
    return Operator{spelling, 1, Call, {}, {}, {}, {}, type};
  };
  static constexpr Operator operators[] = {
      {"if", 3, If, "arith.select", "arith.select"},
      {"or", 2, Or},
      {"and", 2, And},
      {"not", 1, Not},
      {"==", 2, Compare, "arith.cmpi", "arith.cmpf", I::eq, F::OEQ},
      {"<>", 2, Compare, "arith.cmpi", "arith.cmpf", I::ne, F::UNE},
      {"<=", 2, Compare, "arith.cmpi", "arith.cmpf", I::sle, F::OLE},
      {">=", 2, Compare, "arith.cmpi", "arith.cmpf", I::sge, F::OGE},
      {"<", 2, Compare, "arith.cmpi", "arith.cmpf", I::slt, F::OLT},
      {">", 2, Compare, "arith.cmpi", "arith.cmpf", I::sgt, F::OGT},
      {"+", 2, Sum, "arith.addi", "arith.addf"},
      {"-", 2, Sum, "arith.subi", "arith.subf"},
      {"*", 2, Product, "arith.muli", "arith.mulf"},
      {"/", 2, Product, "", "arith.divf"},
      {"div", 2, Product, "arith.floordivsi"},
      {"mod", 2, Product, "arith.remsi"},
      {"-", 1, Sign, "arith.subi", "arith.negf"},
      {"abs", 1, Call, "math.absi", "math.absf"},
      {"min", 2, Call, "arith.minsi", "arith.minimumf"},
      {"max", 2, Call, "arith.maxsi", "arith.maximumf"},
      {"relu", 1, Call, "arith.maxsi", "arith.maximumf"},
      {"exp", 1, Call, "", "math.exp"},
      {"log", 1, Call, "", "math.log"},
      {"log1p", 1, Call, "", "math.log1p"},
      {"sqrt", 1, Call, "", "math.sqrt"},
      {"rsqrt", 1, Call, "", "math.rsqrt"},
      {"tanh", 1, Call, "", "math.tanh"},
      {"sigmoid", 1, Call, "", "attn.sigmoid"},
      {"weight", 2, Call, "", "attn.weight"},
      {"erf", 1, Call, "", "math.erf"},
      {"sin", 1, Call, "", "math.sin"},
      {"cos", 1, Call, "", "math.cos"},
      {"pow", 2, Call, "", "math.powf"},
      {"floor", 1, Call, "", "math.floor"},
      {"round", 1, Call, "", "math.roundeven"},
      {"shl", 2, Call, "arith.shli"},
      {"shr", 2, Call, "arith.shrsi"},
      {"bitand", 2, Call, "arith.andi"},
      {"bitor", 2, Call, "arith.ori"},
      {"bitxor", 2, Call, "arith.xori"},
      {"present", 1, Call, "attn.present", "attn.present"},
      castTo("f64", ScalarType::F64),
      castTo("real", ScalarType::F32),
      castTo("f32", ScalarType::F32),
      castTo("bf16", ScalarType::F32),
      castTo("f16", ScalarType::F32),
      castTo("i64", ScalarType::Integer),
      castTo("i32", ScalarType::Integer),
      castTo("i8", ScalarType::Integer),
      castTo("u8", ScalarType::Integer),
  };
  return operators;
}

ScalarType Operator::promote(ArrayRef<Formula> operands) const {
  ScalarType type = integerOp.empty() ? ScalarType::F32 : ScalarType::Integer;
  for (const Formula &operand : operands)
    type = std::max(type, operand.getType());
  return type;
}

const Operator *findOperator(StringRef spelling, unsigned arity) {
  for (const Operator &candidate : getOperators())
    if (candidate.spelling == spelling && candidate.arity == arity)
      return &candidate;
  return nullptr;
}

const Operator *findOperator(Operation *op) {
  StringRef name = op->getName().getStringRef();
  auto onIntegers = dyn_cast<arith::CmpIOp>(op);
  auto onFloats = dyn_cast<arith::CmpFOp>(op);
  for (const Operator &candidate : getOperators())
    if ((candidate.integerOp == name || candidate.floatOp == name) &&
        (!onIntegers ||
         onIntegers.getPredicate() == candidate.integerPredicate) &&
        (!onFloats || onFloats.getPredicate() == candidate.floatPredicate))
      return &candidate;
  return nullptr;
}

bool isConversion(Operation *op) {
  return isa_and_nonnull<arith::ExtUIOp, arith::SIToFPOp, arith::UIToFPOp,
                         arith::FPToSIOp, arith::ExtFOp, arith::TruncFOp,
                         ToF32Op>(op);
}

StringRef spellConversion(Operation *op) {
  Type type = op->getResult(0).getType();
  if (type.isF32() && isa<arith::TruncFOp>(op))
    return "real";
  return type.isF64() ? "f64" : spellElementType(type);
}

} // namespace attn::graph
