// The dialect, its types and its attributes.

#include "Graph/GraphOps.h"
#include "Graph/Parser.h"
#include "attn/abi.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

#include "Graph/GraphDialect.cpp.inc"
#include "Graph/GraphEnums.cpp.inc"
#include "Graph/GraphInterfaces.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "Graph/GraphAttrs.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "Graph/GraphTypes.cpp.inc"

namespace attn::graph {

void GraphDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "Graph/GraphAttrs.cpp.inc"
      >();
  addTypes<
#define GET_TYPEDEF_LIST
#include "Graph/GraphTypes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "Graph/GraphOps.cpp.inc"
      >();
}

//===----------------------------------------------------------------------===//
// Element types
//===----------------------------------------------------------------------===//

namespace {

struct ElementType {
  StringRef spelling;
  Type type;
  std::optional<DType> storage;
};

} // namespace

/// The entry whose `field` is `value`, or an empty one.
template <typename T>
static ElementType findElementType(MLIRContext *context, T ElementType::*field,
                                   T value) {
  Builder b(context);
  const ElementType all[] = {
      {"float", AnyFloatType::get(context), std::nullopt},
      {"f32", b.getF32Type(), DType::F32},
      {"real", RealType::get(context), DType::F32},
      {"bf16", b.getBF16Type(), DType::BF16},
      {"f16", b.getF16Type(), DType::F16},
      {"i1", b.getI1Type(), DType::Bool},
      {"bool", b.getI1Type(), DType::Bool},
      {"i8", b.getI8Type(), DType::I8},
      {"u8", b.getIntegerType(8, /*isSigned=*/false), DType::U8},
      {"i32", b.getI32Type(), DType::I32},
      {"i64", b.getI64Type(), DType::I64}};
  const ElementType *found = std::ranges::find(all, value, field);
  return found == std::end(all) ? ElementType() : *found;
}

Type getElementType(MLIRContext *context, StringRef spelling) {
  return findElementType(context, &ElementType::spelling, spelling).type;
}

StringRef spellElementType(Type type) {
  return findElementType(type.getContext(), &ElementType::type, type).spelling;
}

std::optional<DType> getDType(Type type) {
  return findElementType(type.getContext(), &ElementType::type, type).storage;
}

StringRef describeKind(Type elementType) {
  if (!elementType.isInteger())
    return "a float";
  return elementType.isInteger(1) ? "a boolean" : "an integer";
}

//===----------------------------------------------------------------------===//
// TensorType
//===----------------------------------------------------------------------===//

LogicalResult TensorType::verify(function_ref<InFlightDiagnostic()> emitError,
                                 Type elementType, Shape shape) {
  if (spellElementType(elementType).empty())
    return emitError() << "a tensor cannot hold " << elementType;
  if (shape.size() > ATTN_MAX_RANK)
    return emitError() << "a tensor of " << countAxes(shape.size())
                       << " is past the limit of " << int{ATTN_MAX_RANK};
  for (const SizeExpr &size : shape)
    if (std::optional<std::string> reason = whyNotAnExtent(size))
      return emitError() << *reason;
  return success();
}

TensorType getTensorType(Location loc, Type elementType, Shape shape) {
  return TensorType::getChecked([&] { return emitError(loc); },
                                loc.getContext(), elementType,
                                std::move(shape));
}

Type TensorType::getComputeType() const {
  Type element = getElementType();
  if (!element.isInteger())
    return Float32Type::get(getContext());
  return element.isInteger(1) ? element : IntegerType::get(getContext(), 64);
}

bool TensorType::hasLeadingAxis() const {
  return getRank() > 0 &&
         getShape().front() == SizeExpr::symbol(SizeExpr::leading);
}

std::string TensorType::str() const {
  return spellElementType(getElementType()).str() +
         (getRank() ? spellShape(getShape()) : "");
}

Type TensorType::parse(AsmParser &parser) {
  Location loc = parser.getEncodedSourceLoc(parser.getCurrentLocation());
  Type elementType;
  std::optional<Shape> shape;
  if (parser.parseLess() || parseElementType(parser, elementType) ||
      parseOptionalShape(parser, shape) || parser.parseGreater())
    return {};
  return getTensorType(loc, elementType, shape.value_or(Shape()));
}

void TensorType::print(AsmPrinter &printer) const {
  printer << '<' << str() << '>';
}

//===----------------------------------------------------------------------===//
// SizeAttr
//===----------------------------------------------------------------------===//

Attribute SizeAttr::parse(AsmParser &parser, Type) {
  SizeExpr size;
  if (parser.parseLess() || parseSize(parser, size) || parser.parseGreater())
    return {};
  return get(parser.getContext(), size);
}

void SizeAttr::print(AsmPrinter &printer) const {
  printer << '<' << getValue().str() << '>';
}

} // namespace attn::graph
