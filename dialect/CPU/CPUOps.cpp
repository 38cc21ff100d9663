#include "CPU/CPUOps.h"

#include "Tile/TileProgram.h"

using namespace mlir;
using namespace attn::cpu;

/// A flat buffer's type, by that of its elements.
static ParseResult parseStates(OpAsmParser &parser, Type &type) {
  if (attn::kernel::parseReal(parser, type))
    return failure();
  type = MemRefType::getChecked(
      [&] { return parser.emitError(parser.getNameLoc()); },
      ArrayRef(ShapedType::kDynamic), type);
  return success(type != nullptr);
}

static void printStates(OpAsmPrinter &printer, Operation *op, Type type) {
  attn::kernel::printReal(printer, op, cast<MemRefType>(type).getElementType());
}

#include "CPU/CPUDialect.cpp.inc"
#define GET_OP_CLASSES
#include "CPU/CPUOps.cpp.inc"

void CPUDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "CPU/CPUOps.cpp.inc"
      >();
}

LogicalResult BlockOp::verifyRegions() {
  Block &program = getProgram().front();
  auto sweep = llvm::hasSingleElement(program)
                   ? dyn_cast<attn::kernel::SweepOp>(program.front())
                   : nullptr;
  if (!sweep || !attn::tile::isTiled(sweep) || !sweep->hasAttr("tiles"))
    return emitOpError("must hold one tile program, with its tile sizes");
  if (!(*this)->getParentOfType<attn::kernel::LaunchOp>())
    return emitOpError("must be in a kernel.launch");
  return success();
}

template <typename Op>
static bool endsIn(Region &region) {
  return !region.front().empty() && isa<Op>(region.front().back());
}

LogicalResult ClassifyOp::verifyRegions() {
  if (getExtents().size() != getRoles().size() ||
      getBody()->getNumArguments() != getRoles().size() ||
      !endsIn<attn::tile::SkipOp>(getRegion()))
    return emitOpError("needs an extent, a role and an index for each axis, "
                       "and a tile.skip");
  return success();
}

LogicalResult ForLiveOp::verifyRegions() {
  Type index = getFirst().getType(), i1 = IntegerType::get(getContext(), 1);
  if (!llvm::equal(getTest().getArgumentTypes(), ArrayRef{index, index}) ||
      !llvm::equal(getRegion().getArgumentTypes(),
                   ArrayRef{index, index, i1}) ||
      !endsIn<ClassifyOp>(getTest()))
    return emitOpError("needs a test of two indices that ends in a "
                       "cpu.classify, and a body that also takes an i1");
  return success();
}

LogicalResult ContractOp::verifyRegions() {
  Type index = IndexType::get(getContext());
  Type sums = MemRefType::get(ShapedType::kDynamic, getSumType());
  if (!llvm::equal(getLhs().getArgumentTypes(), ArrayRef{index, index}) ||
      !endsIn<YieldLhsOp>(getLhs()))
    return emitOpError("needs an lhs that takes two indices and yields rows");
  if (!llvm::equal(getEpilogue().getArgumentTypes(),
                   ArrayRef{index, index, index, sums}))
    return emitOpError("needs an epilogue that takes three indices and ")
           << sums;
  Value rows = getLhs().front().back().getOperand(0);
  for (Value operand : {rows, Value(getRhs())})
    if (cast<MemRefType>(operand.getType()).getElementType() != getSumType())
      return emitOpError("needs operands that are stored as ") << getSumType();
  if (!getQueue() != !getNext() || !getQueue() != !getPieces())
    return emitOpError("needs a queue, its position and its pieces, or none");
  return success();
}
