#include "CPU/Lowering/Calls.h"

#include "CPU/Passes.h"
#include "Codegen/Emitter.h"
#include "Kernel/AxisInfo.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

#include <set>
#include <unordered_map>

using namespace mlir;

namespace attn::cpu {

#define GEN_PASS_DEF_OUTLINEEQUALKERNELS
#include "CPU/Passes.h.inc"

namespace {

/// The ops that some values are computed by, each after its operands, and the
/// values that those start from, in the order of their first use.
struct HostCode {
  void add(Value value) {
    Operation *op = value.getDefiningOp();
    if (op ? ops.contains(op) : inputs.contains(value))
      return;
    if (!op) {
      inputs.insert(value);
      return;
    }
    SetVector<Value> used(llvm::from_range, op->getOperands());
    getUsedValuesDefinedAbove(op->getRegions(), used);
    for (Value operand : used)
      add(operand);
    ops.insert(op);
    if (isa<memref::AllocOp>(op))
      inputs.insert(value);
  }

  SetVector<Operation *> ops;
  SetVector<Value> inputs;
};

/// A kernel, and a function that does the same when it is given `operands`.
struct KernelCopy {
  Operation *kernel;
  SmallVector<Value> operands;
  OwningOpRef<func::FuncOp> function;
};

/// A temporary is passed as a bare pointer, so its sizes come apart.
Value restoreShape(OpBuilder &builder, memref::AllocOp alloc,
                   const IRMapping &mapping) {
  Emitter b(alloc.getLoc(), builder);
  SmallVector<OpFoldResult> sizes = alloc.getMixedSizes(),
                            strides(sizes.size());
  Expr stride = 1;
  for (size_t axis = sizes.size(); axis-- > 0;) {
    if (auto dynamic = dyn_cast<Value>(sizes[axis]))
      sizes[axis] = mapping.lookup(dynamic);
    strides[axis] = b.fold(stride);
    stride = stride * b.unfold(sizes[axis]);
  }
  return memref::ReinterpretCastOp::create(b, alloc.getType(),
                                           mapping.lookup(alloc.getResult()),
                                           b.getIndexAttr(0), sizes, strides);
}

/// The function repeats the arithmetic on sizes, so that later passes see what
/// they would have seen in the caller.
std::optional<KernelCopy> copyKernel(Operation *kernel) {
  // Each check has a message of its own, and a scatter needs its allocation.
  if (llvm::any_of(kernel::AxisInfo(kernel).getOps(),
                   llvm::IsaPred<kernel::CheckOp, kernel::ScatterAddOp>))
    return std::nullopt;
  SetVector<Value> used(llvm::from_range, kernel->getOperands());
  getUsedValuesDefinedAbove(kernel->getRegions(), used);
  HostCode host;
  for (Value value : used)
    host.add(value);
  if (!llvm::all_of(host.ops, [](Operation *op) {
        return isa<memref::AllocOp>(op) || isMemoryEffectFree(op);
      }))
    return std::nullopt;

  OpBuilder b(kernel->getContext());
  ValueRange inputs = host.inputs.getArrayRef();
  auto function = func::FuncOp::create(kernel->getLoc(), "kernel",
                                       b.getFunctionType(inputs, {}));
  function.setPrivate();
  b.setInsertionPointToStart(function.addEntryBlock());
  IRMapping mapping;
  mapping.map(inputs, function.getArguments());
  for (Operation *op : host.ops) {
    if (auto alloc = dyn_cast<memref::AllocOp>(op))
      mapping.map(alloc.getResult(), restoreShape(b, alloc, mapping));
    else
      b.clone(*op, mapping);
  }
  for (auto [number, input] : llvm::enumerate(inputs))
    if (input.getDefiningOp())
      function.setArgAttr(number, temporaryName, b.getUnitAttr());
  Operation *copy = b.clone(*kernel, mapping);
  // These only tell `--explain` where a kernel came from.
  for (NamedAttribute attribute : kernel->getDiscardableAttrs())
    if (attribute.getName().getValue().starts_with("merged."))
      copy->removeDiscardableAttr(attribute.getName());
  func::ReturnOp::create(b, kernel->getLoc());
  return KernelCopy{kernel, llvm::to_vector(inputs), function};
}

size_t hashCode(func::FuncOp function) {
  llvm::hash_code hash{};
  function.walk([&](Operation *op) {
    hash =
        llvm::hash_combine(hash, OperationEquivalence::computeHash(
                                     op, OperationEquivalence::ignoreHashValue,
                                     OperationEquivalence::ignoreHashValue,
                                     OperationEquivalence::IgnoreLocations));
  });
  return hash;
}

void outlineEqualKernels(func::FuncOp caller) {
  std::unordered_map<size_t, SmallVector<size_t, 1>> byHash;
  std::vector<std::vector<KernelCopy>> classes;
  for (Operation &op : caller.getOps()) {
    std::optional<KernelCopy> copy = isa<kernel::LoopOp, kernel::SweepOp>(op)
                                         ? copyKernel(&op)
                                         : std::nullopt;
    if (!copy)
      continue;
    SmallVector<size_t, 1> &alike = byHash[hashCode(*copy->function)];
    size_t *same = llvm::find_if(alike, [&](size_t number) {
      return OperationEquivalence::isEquivalentTo(
          *classes[number].front().function, *copy->function,
          OperationEquivalence::IgnoreLocations);
    });
    if (same == alike.end()) {
      same = &alike.emplace_back(classes.size());
      classes.emplace_back();
    } else {
      copy->function = nullptr;
    }
    classes[*same].push_back(std::move(*copy));
  }

  OpBuilder b(caller);
  for (auto [number, copies] : llvm::enumerate(classes)) {
    if (copies.size() == 1)
      continue;
    func::FuncOp callee = copies.front().function.release();
    callee.setName((caller.getName() + ".shared" + Twine(number)).str());
    callee->setDiscardableAttrs(caller->getDiscardableAttrDictionary());
    b.setInsertionPoint(caller);
    b.insert(callee);
    for (KernelCopy &copy : copies) {
      b.setInsertionPoint(copy.kernel);
      func::CallOp::create(b, copy.kernel->getLoc(), callee, copy.operands);
      copy.kernel->erase();
    }
  }
}

struct OutlineEqualKernelsPass
    : impl::OutlineEqualKernelsBase<OutlineEqualKernelsPass> {
  void runOnOperation() override {
    for (auto function : llvm::to_vector(getOperation().getOps<func::FuncOp>()))
      if (function.isPublic())
        outlineEqualKernels(function);
  }
};

kernel::WorkspaceOp findWorkspace(func::FuncOp function) {
  auto all = function.getOps<kernel::WorkspaceOp>();
  return all.empty() ? nullptr : *all.begin();
}

} // namespace

LogicalResult checkCalls(func::FuncOp caller, SymbolTable &symbols) {
  auto check = [&](func::CallOp call) -> WalkResult {
    auto callee = symbols.lookup<func::FuncOp>(call.getCallee());
    if (caller.isPrivate() || call->getParentOp() != caller ||
        !callee.isPrivate() || callee.isExternal() || call.getNumResults() > 0)
      return call.emitOpError(
          "must go from a public function's top level to a private "
          "one with a body and no results");
    for (auto [number, operand] : llvm::enumerate(call.getOperands())) {
      bool fits = callee.getArgAttr(number, temporaryName)
                      ? operand.getDefiningOp<memref::ViewOp>() != nullptr
                      : operand.getType().isIndex() ||
                            (isa<BlockArgument>(operand) &&
                             isa<MemRefType>(operand.getType()));
      if (!fits)
        return call.emitOpError("passes something other than a size, a tensor "
                                "or a view of the workspace");
    }
    return WalkResult::advance();
  };
  return failure(caller.walk(check).wasInterrupted());
}

void makeRoomForCallees(func::FuncOp caller, SymbolTable &symbols) {
  kernel::WorkspaceOp workspace = findWorkspace(caller);
  if (!workspace)
    return;
  Emitter b(workspace.getLoc(), workspace);
  DenseMap<Operation *, HostCode> sizers;
  std::set<std::vector<const void *>> measured;
  Expr room = 0;
  caller.walk([&](func::CallOp call) {
    auto callee = symbols.lookup<func::FuncOp>(call.getCallee());
    kernel::WorkspaceOp its = findWorkspace(callee);
    if (!its)
      return;
    auto [entry, isNew] = sizers.try_emplace(callee);
    HostCode &sizer = entry->second;
    if (isNew)
      sizer.add(its.getBytes());
    IRMapping mapping;
    std::vector<const void *> key{callee};
    for (Value input : sizer.inputs) {
      Value operand =
          call.getOperand(cast<BlockArgument>(input).getArgNumber());
      mapping.map(input, operand);
      key.push_back(operand.getAsOpaquePointer());
    }
    if (!measured.insert(key).second)
      return;
    for (Operation *op : sizer.ops)
      b.clone(*op, mapping);
    room = max(room, b(mapping.lookup(its.getBytes())));
  });
  if (room.is(0))
    return;
  Value own = workspace.getBytes(), start = b.value(room);
  workspace.getBytesMutable().assign(b.value(room + b(own)));
  b.setInsertionPointAfter(workspace);
  auto rest =
      memref::ViewOp::create(b, workspace.getType(), workspace, start, own);
  workspace.getResult().replaceAllUsesExcept(rest, rest);
}

} // namespace attn::cpu
