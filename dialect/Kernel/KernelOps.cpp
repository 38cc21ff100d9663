#include "Kernel/KernelOps.h"

#include "Kernel/AxisInfo.h"
#include "attn/abi.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace attn::kernel;

#include "Kernel/KernelDialect.cpp.inc"
#include "Kernel/KernelEnums.cpp.inc"
#include "Kernel/Variation.cpp.inc"

void KernelDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "Kernel/KernelOps.cpp.inc"
      >();
}

Type attn::kernel::getRealType(Operation *op) {
  Builder b(op);
  while (op && !isa<FunctionOpInterface>(op))
    op = op->getParentOp();
  assert(op && "only a function says what it computes in");
  return op->hasAttr(f64Name) ? b.getF64Type() : b.getF32Type();
}

ParseResult attn::kernel::parseReal(OpAsmParser &parser, Type &type) {
  type = parser.getBuilder().getF32Type();
  return failure(succeeded(parser.parseOptionalColon()) &&
                 parser.parseType(type));
}

void attn::kernel::printReal(OpAsmPrinter &printer, Operation *, Type type) {
  if (!type.isF32())
    printer << " : " << type;
}

//===----------------------------------------------------------------------===//
// Syntax of the two forms: role(%axis < %extent, ...) ... { body }
//===----------------------------------------------------------------------===//

static ParseResult parseForm(OpAsmParser &parser, OperationState &state) {
  SmallVector<OpAsmParser::Argument> axes;
  SmallVector<int32_t> roles;
  Type index = parser.getBuilder().getIndexType();
  StringRef keyword;
  while (succeeded(parser.parseOptionalKeyword(
      &keyword, {"batch", "rows", "columns", "depth", "width", "parts"}))) {
    auto parseAxis = [&]() -> ParseResult {
      roles.push_back(
          static_cast<int32_t>(symbolizeRole(keyword).value_or(Role::Batch)));
      axes.emplace_back().type = index;
      OpAsmParser::UnresolvedOperand extent;
      return failure(parser.parseArgument(axes.back()) || parser.parseLess() ||
                     parser.parseOperand(extent) ||
                     parser.resolveOperand(extent, index, state.operands));
    };
    if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Paren, parseAxis))
      return failure();
  }
  state.addAttribute("roles", parser.getBuilder().getDenseI32ArrayAttr(roles));
  return failure(parser.parseOptionalAttrDictWithKeyword(state.attributes) ||
                 parser.parseRegion(*state.addRegion(), axes));
}

static void printForm(OpAsmPrinter &printer, Operation *op) {
  AxisInfo axes(op);
  std::optional<Role> open;
  for (Value axis : axes.getBody().getArguments()) {
    Role role = axes.getRole(axis);
    if (open == role)
      printer << ", ";
    else
      printer << (open ? ") " : " ") << stringifyRole(role) << "(";
    printer << axis << " < " << axes.getExtent(axis);
    open = role;
  }
  if (open)
    printer << ")";
  printer.printOptionalAttrDictWithKeyword(op->getAttrs(), {"roles"});
  printer << " ";
  printer.printRegion(op->getRegion(0), /*printEntryBlockArgs=*/false);
}

/// Fusion leaves each axis's letter in its location.
static void nameAxes(Region &region, OpAsmSetValueNameFn setName) {
  for (BlockArgument axis : region.getArguments())
    if (auto name = dyn_cast<NameLoc>(axis.getLoc()))
      setName(axis, name.getName());
}

#define GET_OP_CLASSES
#include "Kernel/KernelOps.cpp.inc"

static LogicalResult verifyAxes(Operation *op, ArrayRef<int32_t> roles) {
  Block &body = op->getRegion(0).front();
  if (body.getNumArguments() != roles.size() ||
      op->getNumOperands() != roles.size() ||
      !llvm::all_of(body.getArgumentTypes(), llvm::IsaPred<IndexType>) ||
      !llvm::all_of(roles, [](int32_t role) { return symbolizeRole(role); }))
    return op->emitOpError(
        "needs an extent, a role and an index for each axis");
  if (roles.size() > AxisInfo::limit)
    return op->emitOpError("has more than ") << AxisInfo::limit << " axes";
  return success();
}

static LogicalResult verifyConstantAlong(const AxisInfo &axes, Operation *op,
                                         StringRef what, ValueRange values,
                                         ArrayRef<Role> roles) {
  for (Value value : values)
    for (Role role : roles)
      if (axes.varies(value, role))
        return op->emitOpError()
               << what << " must not vary along the " << stringifyRole(role);
  return success();
}

//===----------------------------------------------------------------------===//
// LoopOp
//===----------------------------------------------------------------------===//

LogicalResult LoopOp::verifyRegions() {
  if (failed(verifyAxes(*this, getRoles())))
    return failure();
  AxisInfo axes(*this);
  size_t scans = llvm::range_size(getBody()->getOps<ScanOp>());
  if (scans > 1 || axes.withRole(Role::Column).size() != scans ||
      axes.withRole(Role::Batch).size() + scans != getRoles().size())
    return emitOpError("takes batch axes, and one column axis for one scan");
  size_t scatters = axes.getSums().size();
  if (scatters > 0 &&
      (scatters + scans > 1 || !getBody()->getOps<StoreOp>().empty()))
    return emitOpError("can do nothing else beside a scatter_add");
  return success();
}

//===----------------------------------------------------------------------===//
// SweepOp
//===----------------------------------------------------------------------===//

static LogicalResult verifyProducer(const AxisInfo &axes, DotOp dot) {
  if (!axes.haveRole(dot.getDepth(), Role::Depth))
    return dot.emitOpError("must sum over depth axes");
  if (axes.uses<DotOp>(dot.getOperands()))
    return dot.emitOpError("cannot take another dot as an operand");
  return failure(
      failed(verifyConstantAlong(axes, dot, "row operand", dot.getRow(),
                                 {Role::Column, Role::Width})) ||
      failed(verifyConstantAlong(axes, dot, "column operand", dot.getColumn(),
                                 {Role::Row, Role::Width})));
}

static LogicalResult verifyConsumer(const AxisInfo &axes, AccumulateOp op) {
  if (op.getValue() && axes.uses<DotOp>(op.getValue()))
    return op.emitOpError("cannot take a dot as its values");
  return failure(
      failed(verifyConstantAlong(axes, op, "weights",
                                 {op.getTerm(), op.getKeep(), op.getFactor()},
                                 {Role::Depth, Role::Width})) ||
      failed(verifyConstantAlong(axes, op, "values", {op.getValue()},
                                 {op.getKeptRole(), Role::Depth})));
}

static LogicalResult verifyStore(const AxisInfo &axes, StoreOp store) {
  SmallVector<AccumulateOp> sums = axes.findAccumulates(store);
  if (sums.size() > 1)
    return store.emitOpError("takes the results of one accumulate at most");
  Role summed = !sums.empty() ? sums[0].getSummedRole()
                : axes.getBody().getOps<AccumulateOp>().empty() ? Role::Width
                                                                : Role::Column;
  return verifyConstantAlong(axes, store, "operands", store->getOperands(),
                             {Role::Depth, summed});
}

LogicalResult SweepOp::verifyRegions() {
  if (failed(verifyAxes(*this, getRoles())))
    return failure();
  // A tile program has rules of its own.
  if (llvm::any_of(*getBody(),
                   [](Operation &op) { return op.getNumRegions(); }))
    return success();
  AxisInfo axes(*this);
  for (DotOp dot : getBody()->getOps<DotOp>())
    if (failed(verifyProducer(axes, dot)))
      return failure();

  bool isMerged = axes.getSums().size() > 1;
  for (AccumulateOp op : getBody()->getOps<AccumulateOp>()) {
    if (isMerged && op.getCombiner() != Combiner::Sum)
      return op.emitOpError("must be a sum to share a sweep");
    if (!isMerged && op.getTransposed())
      return op.emitOpError("must share its sweep to be transposed");
    if (failed(verifyConsumer(axes, op)))
      return failure();
  }
  for (ScatterAddOp op : getBody()->getOps<ScatterAddOp>())
    if (failed(verifyConstantAlong(axes, op, "operands", op->getOperands(),
                                   {Role::Depth, Role::Width})))
      return failure();
  for (StoreOp store : getBody()->getOps<StoreOp>())
    if (failed(verifyStore(axes, store)))
      return failure();
  return success();
}

//===----------------------------------------------------------------------===//
// Other ops
//===----------------------------------------------------------------------===//

AxisInfo::Set DotOp::findAxes(const AxisInfo &axes, Value,
                              AxisInfo::Set ofOperands) {
  return ofOperands & ~axes.of(getDepth());
}

AxisInfo::Set AccumulateOp::findAxes(const AxisInfo &axes, Value value,
                                     AxisInfo::Set ofOperands) {
  AxisInfo::Set set = ofOperands | axes.of(getKeptRole());
  set = value == getWeighted() ? set | axes.of(axes.getWidth(*this))
                               : set & ~axes.of(Role::Width);
  return set & ~axes.of(getSummedRole());
}

AxisInfo::Set ScanOp::findAxes(const AxisInfo &axes, Value,
                               AxisInfo::Set ofOperands) {
  return ofOperands | axes.of(Role::Batch) | axes.of(Role::Column);
}

Access::Access(Operation *op) {
  llvm::TypeSwitch<Operation *>(op).Case<LoadOp, StoreOp, ScatterAddOp>(
      [&](auto access) {
        memref = access.getMemref();
        indices = access.getIndices();
        guard = access.getGuard();
        stored = isEffect(op) ? op->getOperand(0) : nullptr;
        adds = isa<ScatterAddOp>(op);
      });
}

LogicalResult LaunchOp::verify() {
  Type index = getTasks().getType();
  if (!llvm::equal(getBody()->getArgumentTypes(), ArrayRef{index, index}))
    return emitOpError("needs two index arguments: the task and the worker");
  return success();
}

LogicalResult TensorMapOp::verify() {
  size_t rank = getSizes().size();
  if (rank > ATTN_MAX_BOX_RANK || getBox().size() != rank ||
      getStrides().size() + 1 != rank)
    return emitOpError("needs 1 to 5 sizes, a box of as many, and one stride "
                       "fewer");
  return success();
}
