#include "Fusion/KernelBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace attn::fusion {

using kernel::AxisInfo;

static Operation *createKernel(Emitter &b, Form form) {
  DenseI32ArrayAttr roles = b.getDenseI32ArrayAttr({});
  Operation *op =
      form == Form::Loop
          ? kernel::LoopOp::create(b, ValueRange(), roles, UnitAttr())
          : kernel::SweepOp::create(b, ValueRange(), roles, IntegerAttr());
  b.createBlock(&op->getRegion(0));
  return op;
}

KernelBuilder::KernelBuilder(Function &function, Form form, Location loc)
    : function(function), b(loc, function.getEnd()),
      axes(createKernel(b, form)) {
  summary.form = form == Form::Loop ? "loop" : "sweep";
}

KernelBuilder::~KernelBuilder() {
  if (!finished)
    axes.getKernel()->erase();
}

//===----------------------------------------------------------------------===//
// Axes and indices
//===----------------------------------------------------------------------===//

Value KernelBuilder::addAxis(Role role, const SizeExpr &extent, char label,
                             Value actual) {
  // No load varies along leading axes that the call does not have, which would
  // leave them among the rows and so change the text of the row count.
  if (role == Role::Row && extent == SizeExpr::symbol(SizeExpr::leading) &&
      function.getLeadingSizes().empty())
    role = Role::Batch;
  summary.axes.push_back({role, label, extent});
  StringAttr name = b.getStringAttr(Twine(llvm::isAlpha(label) ? label : 'i'));
  return axes.add(role, actual ? actual : function.getSize(extent),
                  NameLoc::get(name));
}

Value KernelBuilder::addSummedTwin(Value extent) {
  summary.axes.back().isSummedIfBroadcast = true;
  return addAxis(Role::Column, 1, 'j', extent);
}

Index KernelBuilder::addAxes(Role role, ArrayRef<SizeExpr> factors,
                             char label) {
  Index index;
  for (const SizeExpr &factor : factors)
    if (factor != 1)
      index.digits.push_back({addAxis(role, factor, label), factor});
  return index;
}

void KernelBuilder::moveToBatch(Role role, Value value) {
  for (Value axis : axes.withRole(role))
    if (axes.of(value) & axes.of(axis))
      axes.setRole(axis, Role::Batch);
}

void KernelBuilder::keepLastRows() {
  if (SmallVector<Value> rows = axes.withRole(Role::Row); !rows.empty())
    for (Value axis : llvm::drop_end(rows))
      axes.setRole(axis, Role::Batch);
}

AxisInfo::Set KernelBuilder::axesOf(ArrayRef<Index> indices) const {
  AxisInfo::Set set = 0;
  for (const Index &index : indices) {
    set |= axes.of(index.valid.getValue());
    for (const Index::RadixDigit &digit : index.digits)
      set |= axes.of(digit.value);
  }
  return set;
}

bool KernelBuilder::coversExactly(ArrayRef<Index> indices,
                                  AxisInfo::Set set) const {
  for (const Index &index : indices) {
    if (!index.valid.is(true))
      return false;
    for (const Index::RadixDigit &digit : index.digits) {
      if (!isa<BlockArgument>(digit.value) || !(set & axes.of(digit.value)))
        return false;
      set &= ~axes.of(digit.value);
    }
  }
  return set == 0;
}

bool KernelBuilder::isOneToOne(ArrayRef<Index> indices) const {
  // An axis is told apart by a digit that steps along it, once all the other
  // axes that the digit varies along are.
  AxisInfo::Set told = 0;
  for (size_t round = 0; round < indices.size(); ++round)
    for (const Index &index : indices)
      for (const Index::RadixDigit &digit : index.digits)
        for (Value axis : axes.getBody().getArguments())
          if ((axes.of(digit.value) & ~told) == axes.of(axis) &&
              axes.stepAlong(digit.value, axis) == 1)
            told |= axes.of(axis);
  return told == axes.of(Role::Batch);
}

Expr KernelBuilder::flatten(const Index &index) {
  Expr position = b.constant(0, b.getIndexType());
  for (const Index::RadixDigit &digit : index.digits)
    position = position * getSize(digit.extent) + b(digit.value);
  return position;
}

Index KernelBuilder::makeIndex(const Expr &position, const SizeExpr &extent,
                               const Expr &valid) {
  Index index{{}, valid};
  if (extent != 1)
    index.digits.push_back({b.value(position), extent});
  return index;
}

Indices KernelBuilder::split(const Index &index, ArrayRef<SizeExpr> extents) {
  Indices parts;
  ArrayRef<Index::RadixDigit> digits = index.digits;
  while (!extents.empty()) {
    // The fewest leading digits and extents that span the same positions.
    size_t digitCount = digits.size(), extentCount = extents.size();
    for (size_t j = extents.size() - 1; j > 0; --j) {
      SizeExpr wanted = llvm::product_of(extents.take_front(j)), spanned = 1;
      for (size_t i = 0; i <= digits.size(); ++i) {
        if (spanned == wanted && wanted != 0)
          std::tie(digitCount, extentCount) = std::pair(i, j);
        if (i < digits.size())
          spanned = spanned * digits[i].extent;
      }
    }
    Index whole{llvm::to_vector<1>(digits.take_front(digitCount)), index.valid};
    size_t first = parts.size();
    parts.append(extentCount, whole);
    if (extentCount > 1) {
      auto sizes = llvm::map_to_vector(
          extents.take_front(extentCount),
          [&](const SizeExpr &size) { return getSize(size); });
      for (auto [j, position] :
           llvm::enumerate(delinearize(flatten(whole), sizes)))
        parts[first + j] = makeIndex(position, extents[j], index.valid);
    }
    digits = digits.drop_front(digitCount);
    extents = extents.drop_front(extentCount);
  }
  return parts;
}

Indices KernelBuilder::assignLabels(const graph::IndexSpace &space,
                                    const graph::IndexSpace::Axes &tensorAxes,
                                    ArrayRef<Index> indices, Indices labels) {
  labels.resize(space.labels.size());
  for (auto [axis, index] : llvm::zip(tensorAxes, indices)) {
    auto extents = llvm::map_to_vector(
        axis, [&](unsigned label) { return space.labels[label].size; });
    for (auto [label, part] : llvm::zip(axis, split(index, extents)))
      labels[label] = part;
  }
  return labels;
}

Indices KernelBuilder::select(const graph::IndexSpace::Axes &tensorAxes,
                              ArrayRef<Index> labels) {
  Indices indices;
  for (const graph::IndexSpace::Axis &axis : tensorAxes) {
    Index &merged = indices.emplace_back();
    for (unsigned label : axis) {
      merged.digits.append(labels[label].digits);
      merged.valid = merged.valid & labels[label].valid;
    }
  }
  return indices;
}

//===----------------------------------------------------------------------===//
// Memory and sums
//===----------------------------------------------------------------------===//

SmallVector<Value> KernelBuilder::getSubscripts(const Buffer &buffer,
                                                ArrayRef<Index> indices) {
  SmallVector<Value> subscripts;
  if (buffer.hasLeadingAxes) {
    auto extents = llvm::map_to_vector(function.getLeadingSizes(),
                                       [&](Value size) { return b(size); });
    for (const Expr &part :
         delinearize(flatten(indices.consume_front()), extents))
      subscripts.push_back(b.value(part));
  }
  for (const Index &index : indices)
    subscripts.push_back(b.value(flatten(index)));
  return subscripts;
}

Value KernelBuilder::getGuard(ArrayRef<Index> indices, Expr guard) {
  for (const Index &index : indices)
    guard = guard & index.valid;
  return guard.is(true) ? Value() : b.value(guard, b.getI1Type());
}

Expr KernelBuilder::load(const Buffer &buffer, ArrayRef<Index> indices) {
  SmallVector<Value> subscripts = getSubscripts(buffer, indices);
  Value stored = kernel::LoadOp::create(b, buffer.memref, subscripts,
                                        getGuard(indices, true));
  return fromStorage(b, b(stored), buffer.type);
}

void KernelBuilder::store(const Element &element, const Buffer &buffer,
                          ArrayRef<Index> indices, const Expr &guard) {
  check(element);
  Expr value = toStorage(b, attn::select(element.live, element.value, 0),
                         buffer.type, getElementTypeOrSelf(buffer.memref));
  SmallVector<Value> subscripts = getSubscripts(buffer, indices);
  kernel::StoreOp::create(b, value.getValue(), buffer.memref, subscripts,
                          getGuard(indices, guard));
}

void KernelBuilder::scatterAdd(Element term, const Buffer &buffer,
                               ArrayRef<Index> indices) {
  for (const Index &index : indices)
    term.live = term.live & index.valid;
  check(term);
  Value value = toReal(b, term.value).getValue();
  SmallVector<Value> subscripts = getSubscripts(buffer, indices);
  kernel::ScatterAddOp::create(b, value, buffer.memref, subscripts,
                               getGuard({}, term.live));
}

void KernelBuilder::copy(const Buffer &from, const Buffer &to,
                         ArrayRef<Index> indices) {
  summary.form = "copy";
  Value element = kernel::LoadOp::create(b, from.memref,
                                         getSubscripts(from, indices), Value());
  kernel::StoreOp::create(b, element, to.memref, getSubscripts(to, indices),
                          Value());
}

//===----------------------------------------------------------------------===//
// Checks
//===----------------------------------------------------------------------===//

void KernelBuilder::check(const Element &element) {
  for (const FaultTest &fault : element.faults)
    if (Expr failed = fault.condition & element.live; !failed.is(false))
      kernel::CheckOp::create(b, b.value(failed, b.getI1Type()), fault.message);
}

Expr KernelBuilder::onlyInChecks(const Expr &condition, const Expr &otherwise) {
  // An op of its own, so that other uses of the condition stay as they are.
  Type i1 = b.getI1Type();
  Value replacement = b.value(otherwise, i1), copy = b.value(condition, i1);
  Value marker = arith::OrIOp::create(b, copy, b.value(false, i1));
  checkOnly.emplace_back(marker, replacement);
  return b(marker);
}

void KernelBuilder::keepWhereFaulty(Element &chosen, const Element &chooser) {
  if (chosen.live.is(true) || chooser.faults.empty())
    return;
  Expr faulty = false;
  for (const FaultTest &fault : chooser.faults)
    faulty = faulty | fault.condition;
  chosen.live = chosen.live | onlyInChecks(faulty, false);
}

bool KernelBuilder::hasLateCheck() const {
  return llvm::any_of(
      axes.getBody().getOps<kernel::CheckOp>(), [&](kernel::CheckOp check) {
        return axes.uses<kernel::DotOp>(check.getFailed()) ||
               axes.uses<kernel::AccumulateOp>(check.getFailed());
      });
}

void KernelBuilder::splitOffChecks() {
  Operation *copy = OpBuilder(axes.getKernel()).clone(*axes.getKernel());
  axes.getBody().walk([](kernel::CheckOp check) { check.erase(); });
  for (auto [write, memref] : getWrites(copy))
    write->erase();
  eraseDeadCode(copy);
  if (auto sweep = dyn_cast<kernel::SweepOp>(copy))
    sweep.removeFewRowsAttr();

  AxisInfo checked(copy);
  for (BlockArgument axis : checked.getBody().getArguments()) {
    // With no depth or no width, there are still scores to check.
    if (axis.use_empty())
      copy->setOperand(axis.getArgNumber(),
                       checked.getRole(axis) > Role::Column
                           ? function.getSize(1)
                           : function.atMostOne(checked.getExtent(axis)));
    if (axis.use_empty() || isa<kernel::LoopOp>(copy))
      checked.setRole(axis, Role::Batch);
    else if (checked.getRole(axis) > Role::Column)
      checked.setRole(axis, Role::Column);
  }
  function.append(copy, {"check", summary.fused, {}, summary.axes, 0});
}

//===----------------------------------------------------------------------===//
// Finishing
//===----------------------------------------------------------------------===//

void KernelBuilder::noteFused(Value tensor) {
  fused.insert(tensor.getDefiningOp());
}

void KernelBuilder::noteProducts(const SizeExpr &count) {
  summary.productsPerElement = summary.productsPerElement + count;
}

/// `rows`, or many if the layout for few rows would not suit.
static SizeExpr getRowCount(const SizeExpr &rows, const SizeExpr &columns,
                            const SizeExpr &products) {
  // Past eight rows, only more columns than rows pay for another compilation.
  // So a sequence that attends to itself keeps its code as it grows. Past
  // twelve, short products do not pay for their sums across lanes.
  constexpr int64_t surelyFew = 8, fewForAnyProducts = 12, leastProducts = 96,
                    many = 1024;
  SizeExpr tooShort = SizeExpr::apply(
      SizeExpr::Function::Min,
      {rows - fewForAnyProducts, SizeExpr(leastProducts) - products});
  SizeExpr unsuited =
      SizeExpr::apply(SizeExpr::Function::Max, {rows + 1 - columns, tooShort});
  SizeExpr excess =
      SizeExpr::apply(SizeExpr::Function::Min, {rows - surelyFew, unsuited});
  SizeExpr count =
      SizeExpr::apply(SizeExpr::Function::Max, {rows, excess * many});
  return count.isValid() ? count : rows;
}

void KernelBuilder::finish() {
  assert(!finished && "a kernel is appended once");
  finished = true;
  SmallVector<Operation *> ops = fused.takeVector();
  llvm::sort(ops,
             [](Operation *x, Operation *y) { return x->isBeforeInBlock(y); });
  for (Operation *op : ops)
    summary.fused.push_back(graph::nameOf(op->getResult(0)));

  SizeExpr rows = 1, columns = 1;
  for (auto [axis, its] :
       llvm::zip(axes.getBody().getArguments(), summary.axes)) {
    its.role = axes.getRole(axis);
    if (its.role == Role::Row)
      rows = rows * its.size;
    else if (its.role == Role::Column)
      columns = columns * its.size;
  }
  if (!axes.getBody().getOps<kernel::AccumulateOp>().empty()) {
    std::optional<int64_t> known = rows.asConstant();
    if (int64_t few = known ? classifyRows(*known) : 0)
      cast<kernel::SweepOp>(axes.getKernel()).setFewRows(few);
    // Only products gain from a second layout, and each costs a compilation.
    if (!known && summary.productsPerElement != 0)
      summary.rowCount = getRowCount(rows, columns, summary.productsPerElement);
  }

  if (!axes.getBody().getOps<kernel::CheckOp>().empty())
    splitOffChecks();
  for (auto [marker, replacement] : checkOnly)
    marker.replaceAllUsesWith(replacement);
  function.append(axes.getKernel(), std::move(summary));
}

} // namespace attn::fusion
