#include "Fusion/Function.h"

#include "Codegen/Passes.h"
#include "Kernel/KernelOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/ADT/SetOperations.h"

using namespace mlir;

namespace attn::fusion {

static Type getStorageType(Builder &b, DType type) {
  if (type == DType::F64)
    return b.getF64Type();
  // Integers are signless in memory, and a boolean takes a byte.
  return isFloatingPoint(type)
             ? graph::getElementType(b.getContext(), toString(type))
             : b.getIntegerType(8 * bytesPerElement(type));
}

static int64_t staticExtent(const SizeExpr &size, const Specialization &facts) {
  std::optional<int64_t> known = size.evaluate(facts.sizes);
  return known && *known >= 0 ? *known : ShapedType::kDynamic;
}

Function::Function(graph::GraphOp graph, const Specialization &facts)
    : facts(facts), signature(graph::getSignature(graph)),
      b(graph.getLoc(), graph), inputCount(signature.inputs.size()) {
  assert(facts.tensors.size() == inputCount + signature.results.size() &&
         "the specialization is of another graph");
  op = func::FuncOp::create(b, graph.getName(), b.getFunctionType({}, {}));
  if (getRealType() == DType::F64)
    op->setDiscardableAttr(kernel::f64Name, b.getUnitAttr());
  Block *body = op.addEntryBlock();
  auto addArgument = [&](Type type, StringRef name) {
    return body->addArgument(type, NameLoc::get(b.getStringAttr(name)));
  };

  for (auto [tensor, storage] :
       llvm::zip(llvm::concat<Signature::Parameter>(signature.inputs,
                                                    signature.results),
                 facts.tensors)) {
    bool hasLeadingAxes = tensor.hasLeadingAxes();
    SmallVector<int64_t> shape(hasLeadingAxes ? facts.leadingRank : 0,
                               ShapedType::kDynamic);
    for (const Signature::Axis &axis :
         llvm::drop_begin(tensor.axes, hasLeadingAxes))
      shape.push_back(staticExtent(axis.size, facts));
    SmallVector<int64_t> strides(shape.size(), ShapedType::kDynamic);
    if (storage.contiguous && !strides.empty())
      strides.back() = 1;
    auto type =
        MemRefType::get(shape, getStorageType(b, storage.type),
                        StridedLayoutAttr::get(b.getContext(), 0, strides));
    tensors.push_back({addArgument(type, tensor.name), storage.type,
                       hasLeadingAxes, tensor.name});
  }
  for (auto [number, result] : llvm::enumerate(signature.results))
    if (result.updates)
      updatedInputs[getResult(number).memref] =
          getInput(*result.updates).memref;
  for (const std::string &symbol : signature.sizes) {
    sizes[symbol] = addArgument(b.getIndexType(), symbol);
    meanings[sizes[symbol]] = SizeExpr::symbol(symbol);
  }
  if (sizes.contains(SizeExpr::leading))
    for (int64_t i = 0; i < facts.leadingRank; ++i)
      leadingSizes.push_back(addArgument(b.getIndexType(), "leading"));
  op.setType(b.getFunctionType(body->getArgumentTypes(), {}));
  for (auto [number, storage] : llvm::enumerate(facts.tensors)) {
    if (storage.aligned)
      op.setArgAttr(number, alignedName, b.getUnitAttr());
    if (storage.onHost)
      op.setArgAttr(number, onHostName, b.getUnitAttr());
  }

  b.setInsertionPointToEnd(body);
  // An op to emit in front of, since kernels go in front of the return.
  Operation *marker = b.value(0).getDefiningOp();
  func::ReturnOp::create(b);
  b.setInsertionPoint(marker);
}

Expr Function::emitAtom(const SizeExpr::Atom &atom) {
  if (atom.function == SizeExpr::Function::Symbol)
    return b(getSize(SizeExpr::symbol(atom.text)));
  Expr x = b(getSize(atom.operands.front())),
       y = b(getSize(atom.operands.back()));
  auto floorDiv = [&](const Expr &numerator) {
    return b.make<arith::FloorDivSIOp>(numerator, max(y, 1));
  };
  switch (atom.function) {
  case SizeExpr::Function::FloorDiv:
    return floorDiv(x);
  case SizeExpr::Function::CeilDiv:
    return floorDiv(x + y - 1);
  case SizeExpr::Function::CeilLog2: {
    Expr below = b.indexCast(max(x, 1) - 1, b.getI64Type());
    return b.toIndex(64 - b.make<math::CountLeadingZerosOp>(below));
  }
  case SizeExpr::Function::Min:
    return min(x, y);
  default:
    return max(x, y);
  }
}

Expr Function::emitTerm(const SizeExpr::Term &term) {
  Expr product = term.coefficient;
  for (const SizeExpr::Atom &atom : term.factors)
    product = product * emitAtom(atom);
  return product;
}

Value Function::getSize(const SizeExpr &size) {
  if (std::optional<int64_t> known = size.evaluate(facts.sizes))
    return b.value(*known);
  if (Value known = sizes.lookup(size.str()))
    return known;
  Expr sum = 0;
  for (const SizeExpr::Term &term : size.getTerms())
    sum = sum + emitTerm(term);
  // The runtime has checked that the division is exact.
  Value value = b.value(sum / max(emitTerm(size.getDivisor()), 1));
  meanings.try_emplace(value, size);
  return sizes[size.str()] = value;
}

std::optional<SizeExpr> Function::findSize(Value value) const {
  if (std::optional<int64_t> constant = getConstantIntValue(value))
    return *constant;
  auto found = meanings.find(value);
  return found == meanings.end() ? std::nullopt : std::optional(found->second);
}

Value Function::getSizeUnlessSame(Value size, const Buffer &from,
                                  const Buffer &to) {
  auto addressOf = [&](const Buffer &buffer) {
    return b.make<memref::ExtractAlignedPointerAsIndexOp>(buffer.memref);
  };
  return inPlaceTests[to.memref] =
             b.value(select(equal(addressOf(from), addressOf(to)), 0, b(size)));
}

Value Function::atMostOne(Value size) { return b.value(min(b(size), 1)); }

std::pair<Value, Value> Function::splitIfBroadcast(const Buffer &result,
                                                   size_t axis, Value whole) {
  // Only an axis of size 1 has a stride of 0 in a result.
  auto parts = memref::ExtractStridedMetadataOp::create(b, result.memref);
  Expr broadcasts = equal(b(parts.getStrides()[axis]), 0);
  return {b.value(select(broadcasts, 1, b(whole))),
          b.value(select(broadcasts, b(whole), 1))};
}

Buffer Function::allocate(Temporary what, DType type, ValueRange extents) {
  SmallVector<OpFoldResult> mixed = getAsOpFoldResult(extents);
  if (extents.empty())
    for (const SizeExpr &size : what.shape)
      mixed.push_back(getAsOpFoldResult(getSize(size)));
  // A call with a negative size is refused, and never runs this code.
  for (OpFoldResult &extent : mixed)
    if (getConstantIntValue(extent).value_or(0) < 0)
      extent = b.getIndexAttr(0);
  Value memref =
      memref::AllocOp::create(b, what.loc ? Location(what.loc) : b.getLoc(),
                              mixed, getStorageType(b, type));
  what.type = type;
  return {memref, type, false, (temporaries[memref] = std::move(what)).name};
}

void Function::append(Operation *kernel, KernelSummary summary) {
  kernel->moveBefore(getEnd());
  summaries[kernel] = std::move(summary);
}

SmallVector<std::pair<Operation *, Value>> getWrites(Operation *kernel) {
  SmallVector<std::pair<Operation *, Value>> writes;
  for (Operation &op : kernel->getRegion(0).front()) {
    if (auto store = dyn_cast<kernel::StoreOp>(op))
      writes.emplace_back(store, store.getMemref());
    else if (auto scatter = dyn_cast<kernel::ScatterAddOp>(op))
      writes.emplace_back(scatter, scatter.getMemref());
  }
  return writes;
}

Footprint::Footprint(Operation *kernels, function_ref<Value(Value)> identify) {
  kernels->walk([&](Operation *op) {
    hasChecks |= isa<kernel::CheckOp>(op);
    if (kernel::Access access(op); access.memref)
      (access.stored ? writes : reads).insert(identify(access.memref));
  });
}

Footprint Function::getFootprint(Operation *kernels) const {
  return {kernels, [&](Value memref) {
            return updatedInputs.lookup_or(memref, memref);
          }};
}

void Footprint::add(const Footprint &other) {
  reads.insert_range(other.reads);
  writes.insert_range(other.writes);
  hasChecks |= other.hasChecks;
}

bool Footprint::conflictsWith(const Footprint &other) const {
  return llvm::set_intersects(writes, other.reads) ||
         llvm::set_intersects(writes, other.writes) ||
         llvm::set_intersects(reads, other.writes);
}

void eraseDeadCode(Operation *kernel) {
  Block &body = kernel->getRegion(0).front();
  bool stores = !body.getOps<kernel::StoreOp>().empty();
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(body)))
    if (isOpTriviallyDead(&op) ||
        (!stores && isa<kernel::AccumulateOp, kernel::ScanOp>(op) &&
         op.use_empty()))
      op.erase();
}

void Function::dropUnreadTemporaries() {
  // Readers come after writers, so one pass backwards finds all that is dead.
  SmallVector<Operation *> kernels = getKernels();
  for (Operation *kernel : llvm::reverse(kernels)) {
    for (auto [write, memref] : getWrites(kernel))
      if (memref.getDefiningOp() &&
          llvm::none_of(memref.getUsers(), llvm::IsaPred<kernel::LoadOp>))
        write->erase();
    eraseDeadCode(kernel);
    if (kernel->getRegion(0).front().empty())
      kernel->erase();
  }
  temporaries.remove_if([](auto &entry) { return entry.first.use_empty(); });
}

Fused Function::finish() {
  Fused fused;
  DenseMap<Value, std::string> names;
  for (const Buffer &tensor : tensors)
    names[tensor.memref] = tensor.name;
  for (auto &[memref, temporary] : temporaries) {
    names[memref] = temporary.name;
    if (!memref.use_empty())
      fused.temporaries.push_back(std::move(temporary));
  }
  for (Operation *kernel : getKernels()) {
    KernelSummary &summary = fused.kernels.emplace_back(getSummary(kernel));
    for (auto [write, memref] : getWrites(kernel))
      summary.writes.push_back(names[memref]);
  }
  eraseDeadCode(op);
  return fused;
}

std::vector<SizeExpr> Fused::getRowCounts() const {
  std::vector<SizeExpr> counts;
  for (const KernelSummary &summary : kernels)
    if (summary.rowCount && !llvm::is_contained(counts, *summary.rowCount))
      counts.push_back(*summary.rowCount);
  return counts;
}

void Fused::classifyRows(
    ModuleOp module, function_ref<int64_t(const SizeExpr &)> findClass) const {
  for (auto [op, summary] : llvm::zip(kernel::getKernels(module), kernels))
    if (int64_t few = summary.rowCount ? findClass(*summary.rowCount) : 0)
      cast<kernel::SweepOp>(op).setFewRows(few);
}

} // namespace attn::fusion
