#include "GPU/Distribute/Places.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace attn::gpu {

/// Calls `visit` with each digit of this thread's number.
static void forEachDigit(Emitter &b, simt::RegistersAttr layout,
                         function_ref<void(simt::Digit, Expr)> visit) {
  Expr rest = threadNumber(b);
  for (const simt::Digit &digit : layout.getThreads()) {
    visit(digit, rest % digit.size);
    rest = rest / digit.size;
  }
}

ThreadOffset getThreadOffset(Emitter &b, simt::RegistersAttr layout) {
  Expr zero = b.constant(0, b.getI32Type());
  ThreadOffset offset{zero, zero};
  forEachDigit(b, layout, [&](simt::Digit digit, const Expr &value) {
    for (int dimension : {0, 1})
      offset[dimension] = offset[dimension] + value * digit.step[dimension];
  });
  return offset;
}

Expr isFirstHolder(Emitter &b, simt::RegistersAttr layout) {
  Expr first = true;
  forEachDigit(b, layout, [&](simt::Digit digit, const Expr &value) {
    if (digit.isCopy())
      first = first & equal(value, 0);
  });
  return first;
}

Value toVector(Emitter &b, ArrayRef<Value> elements) {
  if (elements.size() == 1)
    return elements[0];
  return vector::FromElementsOp::create(
      b, VectorType::get(std::ssize(elements), elements[0].getType()),
      elements);
}

SmallVector<Value> toElements(Emitter &b, Value whole) {
  if (isa<VectorType>(whole.getType()))
    return vector::ToElementsOp::create(b, whole).getResults();
  auto type = dyn_cast<LLVM::LLVMStructType>(whole.getType());
  if (!type)
    return {whole};
  return llvm::map_to_vector(llvm::seq(type.getBody().size()), [&](int64_t i) {
    return LLVM::ExtractValueOp::create(b, whole, i).getRes();
  });
}

Type structOf(Type element, int64_t count) {
  return LLVM::LLVMStructType::getLiteral(element.getContext(),
                                          SmallVector<Type>(count, element));
}

//===----------------------------------------------------------------------===//
// Registers
//===----------------------------------------------------------------------===//

static bool holdsPairs(Value tile) {
  return getElementTypeOrSelf(tile).getIntOrFloatBitWidth() == 16 &&
         simt::getLayout<simt::RegistersAttr>(tile).getRun() == 2;
}

static Type getRegisterType(Value tile) {
  return holdsPairs(tile) ? IntegerType::get(tile.getContext(), 32)
                          : getElementTypeOrSelf(tile);
}

void Registers::allocate(Value tile) {
  size_t elements =
      simt::getLayout<simt::RegistersAttr>(tile).getRegisterOffsets().size();
  Value one;
  {
    // The slots will follow it to the start of the kernel.
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPoint(tile.getDefiningOp()->getParentOp());
    one = b.value(1, b.getI32Type());
  }
  SmallVector<Value> &own = slots[tile];
  own.resize(holdsPairs(tile) ? elements / 2 : elements);
  for (Value &slot : own)
    slot = LLVM::AllocaOp::create(b, LLVM::LLVMPointerType::get(b.getContext()),
                                  getRegisterType(tile), one);
}

Value Registers::get(Value tile, int64_t number) {
  return LLVM::LoadOp::create(b, getRegisterType(tile), slots[tile][number]);
}

void Registers::set(Value tile, int64_t number, Value value) {
  LLVM::StoreOp::create(b, value, slots[tile][number]);
}

void Registers::setElements(Value tile, int64_t first,
                            ArrayRef<Value> elements) {
  int64_t step = holdsPairs(tile) ? 2 : 1;
  for (int64_t i = 0; i < std::ssize(elements); i += step)
    set(tile, (first + i) / step,
        b.createOrFold<LLVM::BitcastOp>(getRegisterType(tile),
                                        toVector(b, elements.slice(i, step))));
}

//===----------------------------------------------------------------------===//
// SharedTile
//===----------------------------------------------------------------------===//

SharedTile::SharedTile(Emitter &b, Value tile)
    : start(b(tile.getDefiningOp<simt::SharedOp>().getAddress())),
      swizzle(simt::getLayout<simt::SharedAttr>(tile).getSwizzle()) {
  auto type = cast<MemRefType>(tile.getType());
  shape = {type.getDimSize(0), type.getDimSize(1)};
  elementBytes = type.getElementTypeBitWidth() / 8;
  rowBytes = swizzle ? swizzle : shape[1] * elementBytes;
}

Expr SharedTile::distance(const Expr &row, const Expr &column) const {
  Expr byte = column * elementBytes;
  return byte / rowBytes * panelBytes() + row * rowBytes + byte % rowBytes;
}

/// Each 128 bytes flip other bits in the numbers of their 16-byte chunks.
static Expr swizzled(const Expr &distance, int64_t swizzle) {
  return swizzle ? distance ^ (distance / 128 % (swizzle / 16) * 16) : distance;
}

Expr SharedTile::locate(const ThreadOffset &thread) const {
  return swizzled(distance(thread[0], thread[1]), swizzle);
}

Expr SharedTile::address(const Expr &located, Offset element) const {
  Expr whole = distance(element[0], element[1]);
  if (!swizzle)
    return start + located + whole;
  // The swizzle is linear in the bits, and repeats after eight rows.
  Expr low = whole % (8 * rowBytes);
  return start + (located ^ swizzled(low, swizzle)) + (whole - low);
}

} // namespace attn::gpu
