#include "SIMT/SIMTOps.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace attn::simt;

static ParseResult parseDigits(AsmParser &parser, SmallVector<Digit> &digits) {
  return parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
    Digit &digit = digits.emplace_back();
    return failure(parser.parseInteger(digit.size) ||
                   parser.parseKeyword("by") || parser.parseLParen() ||
                   parser.parseInteger(digit.step[0]) || parser.parseComma() ||
                   parser.parseInteger(digit.step[1]) || parser.parseRParen());
  });
}

static void printDigits(AsmPrinter &printer, ArrayRef<Digit> digits) {
  printer << "[";
  llvm::interleaveComma(digits, printer, [&](const Digit &digit) {
    printer << digit.size << " by (" << digit.step[0] << ", " << digit.step[1]
            << ")";
  });
  printer << "]";
}

#include "SIMT/SIMTDialect.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "SIMT/SIMTAttributes.cpp.inc"
#define GET_OP_CLASSES
#include "SIMT/SIMTOps.cpp.inc"

namespace {

/// Prints each register layout once, at the top.
struct LayoutAliases : OpAsmDialectInterface {
  using OpAsmDialectInterface::OpAsmDialectInterface;
  AliasResult getAlias(Attribute attribute, raw_ostream &os) const override {
    if (!isa<RegistersAttr>(attribute))
      return AliasResult::NoAlias;
    os << "layout";
    return AliasResult::FinalAlias;
  }
};

} // namespace

void SIMTDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "SIMT/SIMTAttributes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "SIMT/SIMTOps.cpp.inc"
      >();
  addInterfaces<LayoutAliases>();
}

LogicalResult SharedAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                 int64_t swizzle) {
  if (!llvm::is_contained({0, 32, 64, 128}, swizzle))
    return emitError() << "the swizzle must be 0, 32, 64 or 128 bytes";
  return success();
}
