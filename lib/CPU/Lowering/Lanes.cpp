#include "CPU/Lowering/Lanes.h"

#include "Codegen/Evaluator.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;

namespace attn::cpu {

FlatMemory::FlatMemory(Emitter &b, Value memref) {
  auto asExpr = [&](OpFoldResult x) { return b.unfold(x); };
  if (auto tile = memref.getDefiningOp<memref::ReinterpretCastOp>()) {
    auto source = dyn_cast<MemRefType>(tile.getSource().getType());
    if (source && source.getRank() == 1 && source.getLayout().isIdentity()) {
      buffer = tile.getSource();
      offset = asExpr(tile.getMixedOffsets().front());
      strides = llvm::map_to_vector(tile.getMixedStrides(), asExpr);
      return;
    }
  }
  auto parts = memref::ExtractStridedMetadataOp::create(b, memref);
  offset = asExpr(parts.getConstifiedMixedOffset());
  strides = llvm::map_to_vector(parts.getConstifiedMixedStrides(), asExpr);
  // Nothing reads the size.
  OpFoldResult zero = b.getIndexAttr(0), one = b.getIndexAttr(1);
  buffer = memref::ReinterpretCastOp::create(b, parts.getBaseBuffer(), zero,
                                             {b.value(0)}, {one});
}

SmallVector<int64_t> repeatForEachQuad(Quad pattern, int64_t lanes) {
  SmallVector<int64_t> mask;
  for (int64_t base = 0; base < lanes; base += 4)
    for (int64_t pick : pattern)
      mask.push_back(base + pick % 4 + pick / 4 * lanes);
  return mask;
}

Type Widener::widen(Type type) const {
  return lanes == 1 ? type : VectorType::get(lanes, type);
}

Value Widener::spread(const Lanes &x) {
  if (!x.step || lanes == 1)
    return x.value;
  Type scalar = x.value.getType();
  auto type = cast<VectorType>(widen(scalar));
  Expr first = b.make<vector::BroadcastOp>(type, x.value);
  if (x.isUniform())
    return first.getValue();
  SmallVector<Attribute> steps;
  for (int64_t lane = 0, step = 0; lane < lanes; ++lane) {
    steps.push_back(b.getIntegerAttr(scalar, step));
    llvm::AddOverflow(step, *x.step, step);
  }
  Value offsets =
      arith::ConstantOp::create(b, DenseElementsAttr::get(type, steps));
  return (first + b(offsets)).getValue();
}

/// The step of `op`'s result, if it has one.
static std::optional<int64_t> stepOf(Operation *op, ArrayRef<Lanes> operands) {
  if (llvm::all_of(operands, [](const Lanes &x) { return x.isUniform(); }))
    return 0;
  Type type = op->getResult(0).getType();
  std::optional<int64_t> left = operands.front().step;
  std::optional<int64_t> right = operands.back().step;
  if (!left || !right || !(type.isIndex() || type.isInteger(64)))
    return std::nullopt;
  if (isa<arith::IndexCastOp>(op))
    return left;
  if (isa<arith::AddIOp>(op))
    return llvm::checkedAdd(*left, *right);
  if (isa<arith::SubIOp>(op))
    return llvm::checkedSub(*left, *right);
  std::optional<int64_t> factor = getConstantIntValue(operands.back().value);
  if (isa<arith::MulIOp>(op) && factor)
    return llvm::checkedMul(*left, *factor);
  return std::nullopt;
}

Lanes Widener::emitPointwise(Operation *op, ArrayRef<Lanes> operands) {
  std::optional<int64_t> step = stepOf(op, operands);
  Operation *copy = op->clone();
  for (auto [use, operand] : llvm::zip(copy->getOpOperands(), operands)) {
    bool isCondition = isa<arith::SelectOp>(op) && use.getOperandNumber() == 0;
    use.set(step || (isCondition && operand.isUniform()) ? operand.value
                                                         : spread(operand));
  }
  Value result = b.insert(copy)->getResult(0);
  if (!step)
    result.setType(widen(result.getType()));
  if (isa<arith::AddFOp, arith::SubFOp, arith::MulFOp>(op))
    copy->setAttr("fastmath",
                  arith::FastMathFlagsAttr::get(
                      b.getContext(), arith::FastMathFlags::contract));
  return {result, step};
}

Lanes Widener::emit(Operation *op, ArrayRef<Lanes> operands) {
  if (kernel::Access access(op); access.memref) {
    FlatMemory memory(b, access.memref);
    Lanes place = address(memory, operands.drop_front(access.stored ? 2 : 1));
    const Lanes *guard = access.guard ? &operands.back() : nullptr;
    bool mayMeet = !place.step && (!access.stored || access.adds) &&
                   llvm::all_of(operands.drop_front(access.stored ? 2 : 1)
                                    .take_front(access.indices.size() - 1),
                                std::mem_fn(&Lanes::isUniform)) &&
                   access.indices.size() > 1 &&
                   isClamped(access.indices.back());
    if (mayMeet)
      return accessMostlyOne(memory, place, guard,
                             access.adds ? &operands.front() : nullptr);
    if (!access.stored)
      return load(memory, place, guard);
    if (access.adds)
      add(operands.front(), memory, place, guard);
    else
      store(operands.front(), memory, place, guard);
    return {};
  }
  if (auto hint = dyn_cast<PrefetchOp>(op)) {
    prefetch(hint, b(operands.back().value));
    return {};
  }
  if (auto check = dyn_cast<kernel::CheckOp>(op)) {
    Value failed = operands.front().value;
    if (!operands.front().isUniform())
      failed =
          vector::ReductionOp::create(b, vector::CombiningKind::OR, failed);
    kernel::CheckOp::create(b, failed, check.getMessage());
    return {};
  }
  return emitPointwise(op, operands);
}

SmallVector<Value> Widener::reduce(vector::CombiningKind kind,
                                   ValueRange vectors, int64_t run) {
  auto combine = [&](Value x, Value y, ArrayRef<int64_t> first,
                     ArrayRef<int64_t> second) {
    Value left = vector::ShuffleOp::create(b, x, y, first);
    return vector::makeArithReduction(
        b, b.getLoc(), kind, left, vector::ShuffleOp::create(b, x, y, second));
  };
  auto halve = [&](Value x, int64_t width, int64_t until) {
    for (; width > until; width /= 2)
      x = combine(x, x, llvm::to_vector(llvm::seq(width / 2)),
                  llvm::to_vector(llvm::seq(width / 2, width)));
    return x;
  };
  if (vectors.size() % 4 != 0 || lanes < 4)
    return llvm::map_to_vector(vectors, [&](Value x) -> Value {
      return vector::ExtractOp::create(b, halve(x, lanes, 1), 0);
    });

  // Four vectors share their shuffles, as in a transposition.
  auto merge = [&](Value x, Value y, Quad first, Quad second) {
    return combine(x, y, repeatForEachQuad(first, lanes),
                   repeatForEachQuad(second, lanes));
  };
  SmallVector<Value> results;
  for (ValueRange x = vectors; !x.empty(); x = x.drop_front(4)) {
    Value front = merge(x[0], x[1], {0, 4, 1, 5}, {2, 6, 3, 7});
    Value back = merge(x[2], x[3], {0, 4, 1, 5}, {2, 6, 3, 7});
    Value all = halve(merge(front, back, {0, 1, 4, 5}, {2, 3, 6, 7}), lanes, 4);
    for (int64_t lane = 0; lane < 4; lane += run)
      results.push_back(
          run == 1
              ? vector::ExtractOp::create(b, all, lane).getResult()
              : vector::ShuffleOp::create(
                    b, all, all, llvm::to_vector(llvm::seq(lane, lane + run))));
  }
  return results;
}

Lanes Widener::reverse(const Lanes &x) {
  Value vector = spread(x);
  return varying(vector::ShuffleOp::create(
      b, vector, vector, llvm::to_vector(llvm::reverse(llvm::seq(lanes)))));
}

Lanes Widener::address(const FlatMemory &memory, ArrayRef<Lanes> indices) {
  Expr first = memory.offset, scattered;
  int64_t step = 0;
  for (auto [index, stride] : llvm::zip(indices, memory.strides)) {
    std::optional<int64_t> known = index.isUniform() ? 0 : stride.getConstant();
    std::optional<int64_t> next =
        index.step && known ? llvm::checkedMulAdd(*index.step, *known, step)
                            : std::nullopt;
    if (next) {
      first = first + b(index.value) * stride;
      step = *next;
    } else {
      Expr part = b(spread(index)) * b(spread({b.value(stride)}));
      scattered = scattered.isNull() ? part : scattered + part;
    }
  }
  Lanes even{b.value(first), step};
  if (scattered.isNull())
    return even;
  return varying((scattered + b(spread(even))).getValue());
}

Lanes Widener::load(const FlatMemory &memory, const Lanes &address,
                    const Lanes *guard) {
  Type element = getElementTypeOrSelf(memory.buffer);
  if (guard && guard->isUniform()) {
    Lanes loaded;
    Expr either = b.choose(
        b(guard->value),
        [&] { return b((loaded = load(memory, address)).value); },
        [] { return 0; });
    return {either.getValue(), loaded.step};
  }
  if (!guard && address.isUniform())
    return {memref::LoadOp::create(b, memory.buffer, address.value)};

  if (address.step == -1) {
    Lanes last{b.value(b(address.value) - (lanes - 1)), 1};
    Lanes mask = guard ? reverse(*guard) : Lanes();
    return reverse(load(memory, last, guard ? &mask : nullptr));
  }

  auto type = cast<VectorType>(widen(element));
  if (!guard && address.step == 1)
    return varying(
        vector::LoadOp::create(b, type, memory.buffer, address.value));
  Value mask = guard ? guard->value : b.value(true, widen(b.getI1Type()));
  Value zeros = b.value(0, type);
  if (address.step == 1)
    return varying(vector::MaskedLoadOp::create(b, type, memory.buffer,
                                                address.value, mask, zeros));
  Value origin = b.value(0);
  return varying(vector::GatherOp::create(b, type, memory.buffer, origin,
                                          spread(address), mask, zeros));
}

void Widener::store(const Lanes &x, const FlatMemory &memory,
                    const Lanes &address, const Lanes *guard) {
  if (guard && guard->isUniform()) {
    b.ifThen(b(guard->value), [&] { store(x, memory, address); });
    return;
  }
  if (!guard && address.isUniform() && x.isUniform()) {
    memref::StoreOp::create(b, x.value, memory.buffer, address.value);
    return;
  }
  Value elements = spread(x);
  if (!guard && address.step == 1) {
    vector::StoreOp::create(b, elements, memory.buffer, address.value);
    return;
  }
  Value mask = guard ? guard->value : b.value(true, widen(b.getI1Type()));
  if (address.step == 1) {
    vector::MaskedStoreOp::create(b, memory.buffer, address.value, mask,
                                  elements);
    return;
  }
  Value origin = b.value(0);
  vector::ScatterOp::create(b, Type(), memory.buffer, origin, spread(address),
                            mask, elements);
}

void Widener::add(const Lanes &x, const FlatMemory &memory,
                  const Lanes &address, const Lanes *guard) {
  if (guard && guard->isUniform()) {
    b.ifThen(b(guard->value), [&] { add(x, memory, address, nullptr); });
    return;
  }
  if (lanes == 1 || address.step == 1) {
    Expr sum = b(spread(load(memory, address, guard))) + b(spread(x));
    store(varying(sum.getValue()), memory, address, guard);
    return;
  }
  if (address.step == -1) {
    Lanes last{b.value(b(address.value) - (lanes - 1)), 1};
    Lanes mask = guard ? reverse(*guard) : Lanes();
    add(reverse(x), memory, last, guard ? &mask : nullptr);
    return;
  }

  // Lanes may share an element, so they take turns.
  Value terms = spread(x), addresses = spread(address);
  for (int64_t lane = 0; lane < lanes; ++lane) {
    auto pick = [&](Value vector) {
      return Lanes{vector::ExtractOp::create(b, vector, lane)};
    };
    Lanes own = guard ? pick(guard->value) : Lanes(), term = pick(terms);
    Widener(b, 1).add(term, memory, pick(addresses), guard ? &own : nullptr);
  }
}

/// A gather takes several cycles for each lane, and so do lanes that take turns
/// to add. It is quicker to ask first whether all of them mean one element.
Lanes Widener::accessMostlyOne(const FlatMemory &memory, const Lanes &address,
                               const Lanes *guard, const Lanes *term) {
  Lanes first{vector::ExtractOp::create(b, address.value, 0)};
  Expr agree = equal(b(address.value), b(spread(first)));
  if (guard)
    agree = agree & b(spread(*guard));
  Expr isOne =
      b.make<vector::ReductionOp>(vector::CombiningKind::AND, agree.getValue());
  if (!term)
    return varying(b.choose(
                        isOne, [&] { return b(spread(load(memory, first))); },
                        [&] { return b(spread(load(memory, address, guard))); })
                       .getValue());
  b.ifThen(
      isOne,
      [&] {
        Lanes sum{reduce(vector::CombiningKind::ADD, spread(*term), 1).front()};
        Widener(b, 1).add(sum, memory, first, nullptr);
      },
      [&] { add(*term, memory, address, guard); });
  return {};
}

void Widener::prefetch(PrefetchOp op, const Expr &advance) {
  constexpr int64_t whole = PrefetchOp::whole, line = 64;
  Expr next = b(memref::LoadOp::create(b, op.getNext()));
  Expr entry = next / whole % op.getEntries() * op.getBytes().size();
  for (auto [stream, bytes] : llvm::enumerate(op.getBytes())) {
    Expr start =
        b(memref::LoadOp::create(b, op.getQueue(), b.value(entry + stream)));
    if (op.getParts() > 1)
      start = start + next % whole * bytes / whole;
    // Stretches need not start on a line.
    int64_t length = llvm::divideCeilSigned(bytes, int64_t{op.getParts()});
    for (int64_t offset = 0; offset < length + line; offset += line) {
      Expr address =
          b.indexCast(start + std::min(offset, length - 1), b.getI64Type());
      Value pointer = LLVM::IntToPtrOp::create(
          b, b.getType<LLVM::LLVMPointerType>(), address.getValue());
      LLVM::Prefetch::create(b, pointer, /*rw=*/0, /*hint=*/2, /*cache=*/1);
    }
  }
  memref::StoreOp::create(b, b.value(next + advance), op.getNext());
}

} // namespace attn::cpu
