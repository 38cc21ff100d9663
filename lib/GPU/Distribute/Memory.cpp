// A thread's accesses of global memory.

#include "GPU/Distribute/Lowering.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

#include <fmt/ranges.h>

using namespace mlir;

namespace attn::gpu {

static constexpr int64_t widestAccess = 16;

static int64_t bytesOf(Type element) {
  return element.getIntOrFloatBitWidth() / 8;
}

/// A predicated instruction, as a branch around each load would keep ptxas from
/// having many in flight.
static Value loadIf(const Expr &address, const Expr &guard, Type type,
                    int64_t bytes) {
  Emitter &b = *address.getEmitter();
  int64_t words = llvm::divideCeil(bytes, 4);
  Type word = b.getIntegerType(bytes < 4 ? 16 : 32);
  std::string text, constraints;
  SmallVector<std::string> names;
  for (int64_t i = 0; i < words; ++i) {
    names.push_back(fmt::format("${}", i));
    text += fmt::format("mov.b{} ${}, 0; ", word.getIntOrFloatBitWidth(), i);
    constraints += bytes < 4 ? "=&h," : "=&r,";
  }
  text += fmt::format("@${} ld.global.nc{}.u{} {{{}}}, [${}];", words + 1,
                      words > 1 ? fmt::format(".v{}", words) : "",
                      bytes / words * 8, fmt::join(names, ", "), words);
  Type result = words == 1 ? word : structOf(word, words);
  Value loaded = assembly(b, text, constraints + "l,b",
                          {address.getValue(), b.value(guard)}, result,
                          /*hasEffects=*/false);
  if (bytes == 1)
    return b.indexCast(b(loaded), type).getValue();
  return b.createOrFold<LLVM::BitcastOp>(type,
                                         toVector(b, toElements(b, loaded)));
}

SmallVector<Value> loadRun(const Expr &address, const Expr &guard, Type element,
                           int64_t count) {
  Emitter &b = *address.getEmitter();
  int64_t step = std::min(count, widestAccess / bytesOf(element));
  int64_t bytes = step * bytesOf(element);
  Type type = step == 1 ? element : VectorType::get(step, element);
  SmallVector<Value> elements;
  for (int64_t done = 0; done < count; done += step) {
    Expr place = address + done * bytesOf(element);
    // No kernel reads what it writes.
    Value part =
        guard.is(true)
            ? LLVM::LoadOp::create(b, type, globalPointer(place), bytes,
                                   /*isVolatile=*/false,
                                   /*isNonTemporal=*/false,
                                   /*isInvariant=*/true)
            : loadIf(place, guard, type, bytes);
    elements.append(toElements(b, part));
  }
  return elements;
}

void storeRun(const Expr &address, const Expr &guard, ArrayRef<Value> elements,
              bool adds) {
  Emitter &b = *address.getEmitter();
  int64_t size = bytesOf(elements[0].getType());
  int64_t step = adds ? 1 : std::min(std::ssize(elements), widestAccess / size);
  b.ifThen(guard, [&] {
    for (int64_t done = 0; done < std::ssize(elements); done += step) {
      Value pointer = globalPointer(address + done * size);
      Value part = toVector(b, elements.slice(done, step));
      if (adds)
        LLVM::AtomicRMWOp::create(b, LLVM::AtomicBinOp::fadd, pointer, part,
                                  LLVM::AtomicOrdering::monotonic, "device");
      else
        LLVM::StoreOp::create(b, part, pointer, step * size);
    }
  });
}

void fetchRun(const Expr &to, const Expr &from, const Expr &bytes) {
  Emitter &b = *to.getEmitter();
  Value destination = sharedPointer(to), source = globalPointer(from);
  NVVM::CpAsyncOp::create(b, destination, source, widestAccess,
                          NVVM::LoadCacheModifierKind::CG,
                          bytes.is(widestAccess) ? Value() : bytes.getValue());
}

void distribute(Emitter &b, simt::CopyBoxOp op) {
  SharedTile tile(b, op.getTile());
  auto cluster = LLVM::LLVMPointerType::get(
      b.getContext(),
      static_cast<unsigned>(NVVM::NVVMMemorySpace::SharedCluster));
  Value barrier = sharedPointer(b(op.getBarrier()));
  SmallVector<Value> coordinates(op.getCoordinates());
  Expr first = b(coordinates[0]);
  for (int64_t column = 0; column < tile.shape[1];
       column += tile.rowBytes / tile.elementBytes) {
    coordinates[0] = (first + column).getValue();
    // A block is a cluster of one, in which addresses stay the same.
    Value panel = LLVM::IntToPtrOp::create(
        b, cluster, (tile.start + tile.distance(0, column)).getValue());
    NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp::create(
        b, panel, op.getMap(), coordinates, barrier, ValueRange(), Value(),
        Value(), NVVM::TMALoadMode::TILE, /*isCTAOnly=*/false, nullptr,
        Value());
  }
}

} // namespace attn::gpu
