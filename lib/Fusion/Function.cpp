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
  for (const std::string &symbol : signature.sizes)
    sizes[symbol] = addArgument(b.getIndexType(), symbol);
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
  return sizes[size.str()] = value;
}

Value Function::getSizeUnlessSame(Value size, const Buffer &x,
                                  const Buffer &y) {
  auto addressOf = [&](const Buffer &buffer) {
    return b.make<memref::ExtractAlignedPointerAsIndexOp>(buffer.memref);
  };
  return b.value(select(equal(addressOf(x), addressOf(y)), 0, b(size)));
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

Buffer Function::allocate(std::string name, ArrayRef<SizeExpr> shape,
                          DType type) {
  SmallVector<int64_t> extents;
  SmallVector<Value> dynamic;
  for (const SizeExpr &size : shape) {
    extents.push_back(staticExtent(size, facts));
    if (ShapedType::isDynamic(extents.back()))
      dynamic.push_back(getSize(size));
  }
  Buffer buffer{
      memref::AllocOp::create(
          b, MemRefType::get(extents, getStorageType(b, type)), dynamic),
      type, false, std::move(name)};
  temporaries.emplace_back(buffer, shape);
  return buffer;
}

void Function::warnIfKept(const Buffer &buffer, Location loc,
                          std::string reason) {
  warnings.try_emplace(buffer.memref, loc, std::move(reason));
}

void Function::append(Operation *kernel, KernelSummary summary) {
  kernel->moveBefore(getEnd());
  kernels.emplace_back(kernel, std::move(summary));
}

int64_t Function::classifyRowCount(const SizeExpr &rows,
                                   const SizeExpr &columns,
                                   const SizeExpr &products) {
  if (std::optional<int64_t> known = rows.asConstant())
    return classifyRows(*known);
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
  if (!count.isValid())
    count = rows;
  if (!llvm::is_contained(rowCounts, count))
    rowCounts.push_back(count);
  auto found = facts.fewRows.find(count.str());
  return found == facts.fewRows.end() ? 0 : found->second;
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

Footprint::Footprint(Operation *kernel, function_ref<Value(Value)> identify) {
  kernel->walk(
      [&](kernel::LoadOp load) { reads.insert(identify(load.getMemref())); });
  for (auto [write, memref] : getWrites(kernel))
    writes.insert(identify(memref));
}

void Footprint::add(const Footprint &other) {
  reads.insert_range(other.reads);
  writes.insert_range(other.writes);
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
  for (auto &[kernel, summary] : llvm::reverse(kernels)) {
    for (auto [write, memref] : getWrites(kernel))
      if (memref.getDefiningOp() &&
          llvm::none_of(memref.getUsers(), llvm::IsaPred<kernel::LoadOp>))
        write->erase();
    eraseDeadCode(kernel);
    if (kernel->getRegion(0).front().empty())
      std::exchange(kernel, nullptr)->erase();
  }
  llvm::erase_if(kernels, [](auto &entry) { return !entry.first; });
  llvm::erase_if(temporaries,
                 [](auto &entry) { return entry.first.memref.use_empty(); });
  eraseDeadCode(op);
}

SmallVector<unsigned> Function::moveChecksFirst() {
  // A result may be the memory of the input that it updates.
  DenseMap<Value, Value> aliases;
  for (auto [number, result] : llvm::enumerate(signature.results))
    if (result.updates)
      aliases[getResult(number).memref] = getInput(*result.updates).memref;
  auto identify = [&](Value memref) {
    return aliases.lookup_or(memref, memref);
  };

  Footprint needed;
  decltype(kernels) first, rest;
  for (auto &entry : llvm::reverse(kernels)) {
    Footprint own(entry.first, identify);
    bool isNeeded = own.writes.empty() || own.conflictsWith(needed);
    if (isNeeded)
      needed.add(own);
    (isNeeded ? first : rest).push_back(std::move(entry));
  }
  kernels.clear();
  for (auto *list : {&first, &rest})
    for (auto &[kernel, summary] : llvm::reverse(*list))
      append(kernel, std::move(summary));

  SmallVector<unsigned> early;
  for (unsigned number = 0; number < signature.results.size(); ++number)
    if (needed.writes.contains(identify(getResult(number).memref)))
      early.push_back(number);
  return early;
}

Fused Function::finish() {
  Fused fused{{}, {}, std::move(rowCounts)};
  DenseMap<Value, std::string> names;
  for (const Buffer &tensor : tensors)
    names[tensor.memref] = tensor.name;
  for (auto &[buffer, shape] : temporaries) {
    names[buffer.memref] = buffer.name;
    fused.temporaries.emplace_back(buffer.name, shape);
    if (auto found = warnings.find(buffer.memref); found != warnings.end())
      emitWarning(found->second.first)
          << buffer.name << " is stored whole, as " << graph::spellShape(shape)
          << ", because " << found->second.second;
  }
  for (auto &[kernel, summary] : kernels) {
    for (auto [write, memref] : getWrites(kernel))
      summary.writes.push_back(names[memref]);
    fused.kernels.push_back(std::move(summary));
  }
  return fused;
}

} // namespace attn::fusion
