#include "GPU/Emit/Instructions.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace attn::gpu {

static Value word(Emitter &b, const Expr &number) {
  return b.value(number, b.getI32Type());
}

Expr threadNumber(Emitter &b) {
  return b.toI32(b.make<mlir::gpu::ThreadIdOp>(mlir::gpu::Dimension::x));
}

Expr warpgroupNumber(Emitter &b) {
  // One shuffle at the start serves the whole kernel.
  constexpr StringLiteral mark = "simt.warpgroup";
  Block *start = &b.getBlock()
                      ->getParent()
                      ->getParentOfType<mlir::gpu::LaunchOp>()
                      .getBody()
                      .front();
  for (Operation &op : *start)
    if (op.hasAttr(mark))
      return b(op.getResult(0));
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(start);
  Expr number = shuffleFrom(threadNumber(b) / warpgroupSize, 0);
  number.getValue().getDefiningOp()->setAttr(mark, b.getUnitAttr());
  return number;
}

Expr sharedMemoryStart(Emitter &b) {
  auto space = mlir::gpu::AddressSpaceAttr::get(
      b.getContext(), mlir::gpu::AddressSpace::Workgroup);
  Value memory = mlir::gpu::DynamicSharedMemoryOp::create(
      b,
      MemRefType::get(ShapedType::kDynamic, b.getI8Type(), AffineMap(), space));
  return b.toI32(b.make<memref::ExtractAlignedPointerAsIndexOp>(memory));
}

static Value pointerTo(const Expr &address, NVVM::NVVMMemorySpace space) {
  Emitter &b = *address.getEmitter();
  return LLVM::IntToPtrOp::create(
      b,
      LLVM::LLVMPointerType::get(b.getContext(), static_cast<unsigned>(space)),
      address.getValue());
}

Value sharedPointer(const Expr &address) {
  return pointerTo(address, NVVM::NVVMMemorySpace::Shared);
}

Value globalPointer(const Expr &address) {
  return pointerTo(address, NVVM::NVVMMemorySpace::Global);
}

Expr loadShared(const Expr &address, Type type) {
  Emitter &b = *address.getEmitter();
  return b(LLVM::LoadOp::create(b, type, sharedPointer(address)));
}

void storeShared(const Expr &address, const Expr &value) {
  Emitter &b = *address.getEmitter();
  Value stored = word(b, value);
  LLVM::StoreOp::create(b, stored, sharedPointer(address));
}

Value assembly(Emitter &b, StringRef text, StringRef constraints,
               ValueRange operands, Type result, bool hasEffects) {
  auto op = LLVM::InlineAsmOp::create(
      b, result ? TypeRange(result) : TypeRange(), operands, text, constraints,
      hasEffects, /*is_align_stack=*/false,
      LLVM::tailcallkind::TailCallKind::None, LLVM::AsmDialectAttr(),
      ArrayAttr());
  return op.getRes();
}

//===----------------------------------------------------------------------===//
// Among the lanes of a warp
//===----------------------------------------------------------------------===//

/// Shuffles move 32 bits.
static Expr shuffle(const Expr &value, NVVM::ShflKind kind, const Expr &lane,
                    const Expr &members) {
  Emitter &b = *value.getEmitter();
  Type type = value.getType(), i32 = b.getI32Type(), i64 = b.getI64Type();
  auto again = [&](const Expr &x) { return shuffle(x, kind, lane, members); };
  if (type.isF32() || type == i32) {
    Value mask = word(b, members), source = word(b, lane);
    return b(NVVM::ShflOp::create(b, type, mask, value.getValue(), source,
                                  word(b, warpSize - 1), kind, UnitAttr()));
  }
  if (type.isF64())
    return b.make<arith::BitcastOp>(
        type, again(b.make<arith::BitcastOp>(i64, value)));
  Expr low = again(b.indexCast(value, i32));
  if (type != i64)
    return b.indexCast(low, type);
  constexpr int64_t half = int64_t{1} << 32;
  Expr high = again(b.indexCast(value / half, i32));
  return b.indexCast(high, i64) * half | b.make<arith::ExtUIOp>(i64, low);
}

Expr shuffleXor(const Expr &value, int64_t bits, int64_t team) {
  Emitter &b = *value.getEmitter();
  Expr members = -1;
  if (team < warpSize) {
    Value first = word(b, laneNumber(b) / team * team);
    members = b.make<arith::ShLIOp>(word(b, (1 << team) - 1), first);
  }
  return shuffle(value, NVVM::ShflKind::bfly, bits, members);
}

Expr hide(const Expr &number) { return shuffleFrom(number, 0); }

Expr shuffleFrom(const Expr &value, const Expr &lane) {
  return shuffle(value, NVVM::ShflKind::idx, lane, -1);
}

Expr ballot(const Expr &holds) {
  Emitter &b = *holds.getEmitter();
  return b(NVVM::VoteSyncOp::create(b, b.getI32Type(), word(b, -1),
                                    holds.getValue(),
                                    NVVM::VoteSyncKind::ballot));
}

void forEachBit(const Expr &bits, function_ref<void(Expr)> body) {
  Emitter &b = *bits.getEmitter();
  Variable left(b, bits);
  b.whileLoop([&] { return !equal(left.get(), 0); },
              [&] {
                Expr place = b.make<math::CountTrailingZerosOp>(left.get());
                left.set(left.get() & (left.get() - 1));
                body(place);
              });
}

Expr combineLanes(Expr value, int64_t team,
                  Expr (*combine)(const Expr &, const Expr &)) {
  for (int64_t bit = 1; bit < team; bit *= 2)
    value = combine(value, shuffleXor(value, bit, team));
  return value;
}

void multiplyFragments(Emitter &b, Type element, ArrayRef<Value> x,
                       ArrayRef<Value> y, MutableArrayRef<Value> sums) {
  auto typed = [&](ArrayRef<Value> words) {
    Type type =
        element.isF16() ? VectorType::get(2, element) : Type(b.getI32Type());
    return llvm::map_to_vector(words, [&](Value word) {
      return b.createOrFold<LLVM::BitcastOp>(type, word);
    });
  };
  NVVM::MMATypes type =
      element.isF16() ? NVVM::MMATypes::f16 : NVVM::MMATypes::bf16;
  SmallVector<Value> first = typed(x), second = typed(y);
  auto results = LLVM::LLVMStructType::getLiteral(
      b.getContext(), SmallVector<Type>(4, b.getF32Type()));
  Value added = NVVM::MmaOp::create(
      b, results, first, second, ArrayRef<Value>(sums), {16, 8, 16},
      std::nullopt, std::nullopt, std::array{type, type},
      std::array{NVVM::MMALayout::row, NVVM::MMALayout::col});
  for (auto [number, sum] : llvm::enumerate(sums))
    sum = LLVM::ExtractValueOp::create(b, added, static_cast<int64_t>(number));
}

void syncWarp(Emitter &b) { NVVM::SyncWarpOp::create(b, word(b, -1)); }

//===----------------------------------------------------------------------===//
// Among the warps of a block
//===----------------------------------------------------------------------===//

void syncBlock(Emitter &b) { mlir::gpu::BarrierOp::create(b); }

void waitAtBarrier(Emitter &b, const Expr &number, int64_t threads) {
  Value barrier = word(b, number), count = word(b, threads);
  NVVM::BarrierOp::create(b, barrier).getNumberOfThreadsMutable().assign(count);
}

void arriveAtBarrier(Emitter &b, const Expr &number, int64_t threads) {
  Value barrier = word(b, number);
  NVVM::BarrierArriveOp::create(b, barrier, word(b, threads));
}

void setRegisterCount(Emitter &b, int64_t count, bool isIncrease) {
  NVVM::SetMaxRegisterOp::create(b, count,
                                 isIncrease
                                     ? NVVM::SetMaxRegisterAction::increase
                                     : NVVM::SetMaxRegisterAction::decrease);
}

void MBarrier::initialize(int64_t arrivals) const {
  Emitter &b = *address.getEmitter();
  Value count = word(b, arrivals);
  NVVM::MBarrierInitOp::create(b, sharedPointer(address), count, Value());
}

void MBarrier::arrive(int64_t copiedBytes) const {
  Emitter &b = *address.getEmitter();
  Value pointer = sharedPointer(address);
  auto scope =
      NVVM::MemScopeKindAttr::get(b.getContext(), NVVM::MemScopeKind::CTA);
  if (copiedBytes == 0)
    NVVM::MBarrierArriveOp::create(b, Type(), pointer, Value(), scope);
  else
    NVVM::MBarrierArriveExpectTxOp::create(b, Type(), pointer,
                                           word(b, copiedBytes), scope,
                                           b.getBoolAttr(false), Value());
}

void MBarrier::arriveAfterFetches() const {
  NVVM::CpAsyncMBarrierArriveOp::create(*address.getEmitter(),
                                        sharedPointer(address), /*noinc=*/true);
}

void MBarrier::wait(const Expr &parity) const {
  Emitter &b = *address.getEmitter();
  // As one instruction, the loop does not cut the code around it in two.
  assembly(b,
           "{ .reg .pred open; again: "
           "mbarrier.try_wait.parity.shared::cta.b64 open, [$0], $1; "
           "@!open bra again; }",
           "r,r,~{memory}", {address.getValue(), word(b, parity)});
}

//===----------------------------------------------------------------------===//
// Asynchronous work
//===----------------------------------------------------------------------===//

void commitFetches(Emitter &b) { NVVM::CpAsyncCommitGroupOp::create(b); }

void waitForFetches(Emitter &b, int64_t pendingGroups) {
  NVVM::CpAsyncWaitGroupOp::create(b, pendingGroups);
}

void commitProducts(Emitter &b) { NVVM::WgmmaGroupSyncAlignedOp::create(b); }

void fenceForAsyncReaders(Emitter &b) {
  NVVM::FenceProxyOp::create(
      b, NVVM::ProxyKind::async_shared,
      NVVM::SharedSpaceAttr::get(b.getContext(),
                                 NVVM::SharedSpace::shared_cta));
}

} // namespace attn::gpu
