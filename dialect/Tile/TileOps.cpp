#include "Tile/TileOps.h"

using namespace mlir;
using namespace attn::tile;
using attn::kernel::AxisInfo;
using attn::kernel::parseReal;
using attn::kernel::printReal;
using attn::kernel::Role;

#include "Tile/TileDialect.cpp.inc"

void TileDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "Tile/TileOps.cpp.inc"
      >();
}

//===----------------------------------------------------------------------===//
// Axes
//===----------------------------------------------------------------------===//

AxisInfo::Set InitOp::findAxes(const AxisInfo &axes, Value,
                               AxisInfo::Set width) {
  return width | axes.of(Role::Batch) |
         axes.of(getTransposed() ? Role::Column : Role::Row);
}

/// The init of the state that a result or a block argument stands for.
static Value findInit(ValueRange inits, Value state) {
  auto result = dyn_cast<OpResult>(state);
  return inits[(result ? result.getResultNumber()
                       : cast<BlockArgument>(state).getArgNumber()) %
               inits.size()];
}

AxisInfo::Set StageOp::findAxes(const AxisInfo &axes, Value,
                                AxisInfo::Set ofOperands) {
  return ofOperands | axes.of(Role::Row) | axes.of(Role::Column);
}

AxisInfo::Set ReduceOp::findAxes(const AxisInfo &axes, Value, AxisInfo::Set) {
  return axes.of(getState());
}

AxisInfo::Set ContractOp::findAxes(const AxisInfo &axes, Value, AxisInfo::Set) {
  return getState()
             ? axes.of(getState())
             : (axes.of(getLhs()) | axes.of(getRhs())) & ~axes.of(getDepth());
}

//===----------------------------------------------------------------------===//
// Names
//===----------------------------------------------------------------------===//

/// A value takes its name from the location of `source`.
static void nameLike(Value value, Value source, OpAsmSetValueNameFn setName) {
  if (auto name = dyn_cast<NameLoc>(source.getLoc()))
    setName(value, name.getName());
}

static void nameStates(ValueRange states, ValueRange inits,
                       OpAsmSetValueNameFn setName) {
  if (!inits.empty())
    for (Value state : states)
      nameLike(state, findInit(inits, state), setName);
}

/// One type, as by `parseReal`, for all of a list of states.
static ParseResult parseReals(OpAsmParser &parser,
                              ArrayRef<OpAsmParser::UnresolvedOperand> states,
                              SmallVectorImpl<Type> &types) {
  Type type;
  ParseResult result = parseReal(parser, type);
  types.assign(states.size(), type);
  return result;
}

static void printReals(OpAsmPrinter &printer, Operation *op, ValueRange,
                       TypeRange types) {
  if (!types.empty())
    printReal(printer, op, types.front());
}

#define GET_OP_CLASSES
#include "Tile/TileOps.cpp.inc"

void StageOp::getAsmResultNames(OpAsmSetValueNameFn setName) {
  nameLike(*this, *this, setName);
}

void ReduceOp::getAsmResultNames(OpAsmSetValueNameFn setName) {
  nameLike(*this, getState(), setName);
}

void ContractOp::getAsmResultNames(OpAsmSetValueNameFn setName) {
  nameLike(*this, getState() ? getState() : getResult(), setName);
}

//===----------------------------------------------------------------------===//
// Verifiers
//===----------------------------------------------------------------------===//

/// Checks that `region` takes `lists` lists of states, and yields one.
static LogicalResult verifyStates(Region &region, ValueRange inits,
                                  size_t lists) {
  Operation *op = region.getParentOp();
  if (!llvm::all_of(inits, [](Value x) { return x.getDefiningOp<InitOp>(); }))
    return op->emitOpError("must start each state from a tile.init");
  auto yield = region.empty() || region.front().empty()
                   ? nullptr
                   : dyn_cast<YieldOp>(region.front().back());
  if (!yield || yield.getNumOperands() != inits.size() ||
      region.getNumArguments() != lists * inits.size())
    return op->emitOpError("needs a region that takes ")
           << lists * inits.size() << " states and yields " << inits.size();
  return success();
}

LogicalResult WalkOp::verifyRegions() {
  if (failed(verifyStates(getUpdate(), getInits(), 1)) ||
      (!getInits().empty() && failed(verifyStates(getMerge(), getInits(), 2))))
    return failure();
  Block &update = getUpdate().front();
  auto isTransposed = [](Value init) {
    return init.getDefiningOp<InitOp>().getTransposed();
  };
  if (getParts() &&
      (getInits().empty() || llvm::any_of(getInits(), isTransposed) ||
       llvm::any_of(llvm::make_pointer_range(update), kernel::isEffect)))
    return emitOpError(
        "can have parts only if its rows' states are all that it makes");
  for (auto [before, after] :
       llvm::zip(update.getArguments(), update.back().getOperands())) {
    auto reduce = after.getDefiningOp<ReduceOp>();
    auto contract = after.getDefiningOp<ContractOp>();
    if (reduce ? reduce.getState() != before
               : !contract || contract.getState() != before ||
                     !contract.getLhs().getDefiningOp<StageOp>())
      return emitOpError("must update state ")
             << before.getArgNumber()
             << " by a reduction or by a product with a staged tile";
    if ((!before.hasOneUse() || !after.hasOneUse()) &&
        (!reduce || reduce.getRescale() ||
         !reduce.getTerm().getDefiningOp<StageOp>()))
      return emitOpError("can only read a state that reduces a staged tile, "
                         "and is not rescaled");
  }
  return success();
}

LogicalResult MergeOp::verifyRegions() {
  return verifyStates(getMerge(), getInits(), 2);
}

LogicalResult ReduceOp::verify() {
  using enum arith::AtomicRMWKind;
  if (!llvm::is_contained({addf, maximumf, maxnumf, minimumf}, getKind()))
    return emitOpError("takes addf, maximumf, maxnumf or minimumf");
  return success();
}

LogicalResult RedoOp::verify() {
  if (getSum() && !getSum().getDefiningOp<WalkOp>())
    return emitOpError("must name a result of the walk");
  return success();
}
