// linalg.matmul on tensor cores: mma.sync for a warp, wgmma for a warpgroup.

#include "GPU/Distribute/Lowering.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

#include <fmt/ranges.h>

using namespace mlir;

namespace attn::gpu {
namespace {

/// Each instruction sums over this many terms, and a warp has as many rows.
constexpr int64_t step = 16;

/// An operand in shared memory, by its own index and the summed one.
struct Stored : SharedTile {
  Stored(Emitter &b, linalg::MatmulOp op, int number)
      : SharedTile(b, op->getOperand(number)),
        sumsColumns(op.getIndexingMapsArray()[number].getDimPosition(1) == 2) {}

  template <typename T>
  std::array<T, 2> order(T own, T summed) const {
    return sumsColumns ? std::array{own, summed} : std::array{summed, own};
  }

  bool sumsColumns;
};

class TileProduct {
public:
  TileProduct(Emitter &b, Registers &registers, linalg::MatmulOp op,
              bool startsAtZero)
      : b(b), registers(registers), startsAtZero(startsAtZero),
        left(op->getOperand(0)), result(op->getOperand(2)),
        element(getElementTypeOrSelf(left)), right(b, op, 1) {
    if (simt::getLayout<simt::SharedAttr>(left))
      storedLeft.emplace(b, op, 0);
    auto layout = simt::getLayout<simt::RegistersAttr>(result);
    columns = layout.getShape()[1];
    end = depth = right.shape[right.sumsColumns];
    if (auto terms = op->getAttrOfType<DenseI64ArrayAttr>(simt::termsName)) {
      begin = terms[0];
      end = terms[1];
    }
    bands = registers.count(result) / (columns / 2);
    bandRows = layout.getShape()[0] / bands;
  }

  void emitForWarps();
  void emitForWarpgroups();

private:
  /// The left operand's four registers for one instruction.
  SmallVector<Value> getFragment(int64_t band, int64_t k) {
    return llvm::map_to_vector(llvm::seq<int64_t>(4), [&](int64_t i) {
      return registers.get(left, (band * depth + k) / 4 + i);
    });
  }
  SmallVector<Value> loadMatrices(const Stored &from, const Expr &located,
                                  int64_t own, int64_t k);

  Emitter &b;
  Registers &registers;
  bool startsAtZero;
  Value left, result;
  Type element;
  Stored right;
  std::optional<Stored> storedLeft;
  /// A thread has a part in several bands of rows.
  int64_t columns, depth, bands, bandRows;
  /// The terms to take.
  int64_t begin = 0, end;
};

/// Reads a block of 16 by 16 as four matrices of 8 by 8.
SmallVector<Value> TileProduct::loadMatrices(const Stored &from,
                                             const Expr &located, int64_t own,
                                             int64_t k) {
  Value pointer = sharedPointer(from.address(located, from.order(own, k)));
  return toElements(
      b, NVVM::LdMatrixOp::create(
             b, structOf(b.getI32Type(), 4), pointer, 4,
             from.sumsColumns ? NVVM::MMALayout::row : NVVM::MMALayout::col,
             NVVM::LdStMatrixShapeAttr::get(b.getContext(), 8, 8),
             NVVM::LdStMatrixEltType::B16));
}

void TileProduct::emitForWarps() {
  SmallVector<Value> sums(registers.count(result), b.value(0, b.getF32Type()));
  if (!startsAtZero)
    for (auto [number, sum] : llvm::enumerate(sums))
      sum = registers.get(result, static_cast<int64_t>(number));

  // Eight lanes give the rows of each matrix.
  Expr lane = laneNumber(b), odd = lane / 8 % 2 * 8, late = lane / 16 * 8;
  auto locate = [&](const Stored &operand, const Expr &own, const Expr &k) {
    ThreadOffset offset = operand.order(own, k);
    return operand.locate({offset[0] + lane % 8, offset[1]});
  };
  Expr inRight = locate(right, late, odd), inLeft;
  if (storedLeft)
    inLeft = locate(*storedLeft,
                    threadNumber(b) / warpSize * step % bandRows + odd, late);

  for (int64_t k = begin; k < end; k += step) {
    auto fragments = llvm::map_to_vector(llvm::seq(bands), [&](int64_t band) {
      return storedLeft ? loadMatrices(*storedLeft, inLeft, band * bandRows, k)
                        : getFragment(band, k);
    });
    for (int64_t column = 0; column < columns; column += step) {
      SmallVector<Value> pair = loadMatrices(right, inRight, column, k);
      for (int64_t band = 0; band < bands; ++band)
        for (int64_t half : {0, 1})
          multiplyFragments(b, element, fragments[band],
                            ArrayRef(pair).slice(2 * half, 2),
                            MutableArrayRef(sums).slice(
                                (band * columns + column) / 2 + 4 * half, 4));
    }
  }
  registers.setElements(result, 0, sums);
}

/// Sets the register `name` to the matrix descriptor for the terms from `k` on.
/// `first` holds an address in units of 16 bytes.
std::string describe(StringRef name, const Stored &operand, StringRef first,
                     int64_t k) {
  Offset corner = operand.order<int64_t>(0, k);
  int64_t nextPanel = operand.sumsColumns ? 1 : operand.panelBytes() / 16;
  Expr low = operand.distance(corner[0], corner[1]) / 16 + (nextPanel << 16);
  uint32_t eightRows = 8 * operand.rowBytes / 16;
  uint32_t mode = 8 - llvm::Log2_64(operand.swizzle);
  return fmt::format(
      "\n\tadd.u32 low, {}, {}; mov.b32 high, {}; mov.b64 {}, {{low, high}};",
      first.str(), low.getConstant().value_or(0), eightRows | mode << 30,
      name.str());
}

/// All instructions of a band are one piece of assembly, so that LLVM can put
/// nothing between them and their fence, nor keep a register for each
/// descriptor.
void TileProduct::emitForWarpgroups() {
  int64_t count = columns / 2;
  Expr warpgroup = warpgroupNumber(b);
  for (int64_t band = 0; band < bands; ++band) {
    SmallVector<Value> operands;
    SmallVector<std::string> constraints(count, startsAtZero ? "=&f" : "=f");
    auto add = [&](Value operand, std::string constraint) {
      operands.push_back(operand);
      constraints.push_back(std::move(constraint));
      return fmt::format("${}", constraints.size() - 1);
    };
    if (!startsAtZero)
      for (int64_t i = 0; i < count; ++i)
        add(registers.get(result, band * count + i), std::to_string(i));

    std::string inLeft, inRight = add((right.start / 16).getValue(), "r");
    if (storedLeft) {
      ThreadOffset corner =
          storedLeft->order<Expr>(warpgroup * 64 + band * bandRows, 0);
      Expr start =
          storedLeft->start + storedLeft->distance(corner[0], corner[1]);
      inLeft = add((start / 16).getValue(), "r");
    }
    std::string text = "{ .reg .b32 low, high; .reg .b64 left, right; "
                       "wgmma.fence.sync.aligned;";
    for (int64_t k = begin; k < end; k += step) {
      std::string x = "left";
      if (storedLeft)
        text += describe(x, *storedLeft, inLeft, k);
      else
        x = fmt::format("{{{}}}",
                        fmt::join(llvm::map_to_vector(getFragment(band, k),
                                                      [&](Value word) {
                                                        return add(word, "r");
                                                      }),
                                  ", "));
      text += describe("right", right, inRight, k);
      text += fmt::format(
          "\n\twgmma.mma_async.sync.aligned.m64n{0}k16.f32.{1}.{1} {{${2}}}, "
          "{3}, right, {4:d}, 1, 1, {5}{6:d};",
          columns, element.isF16() ? "f16" : "bf16",
          fmt::join(llvm::to_vector(llvm::seq(count)), ", $"), x,
          k > begin || !startsAtZero,
          storedLeft ? fmt::format("{:d}, ", !storedLeft->sumsColumns) : "",
          !right.sumsColumns);
    }
    text += " }";
    Value sums = assembly(b, text, llvm::join(constraints, ",") + ",~{memory}",
                          operands, structOf(b.getF32Type(), count));
    registers.setElements(result, band * count, toElements(b, sums));
  }
}

} // namespace

void distribute(Emitter &b, Registers &registers, linalg::MatmulOp op,
                bool startsAtZero) {
  TileProduct product(b, registers, op, startsAtZero);
  if (op->hasAttr(simt::asyncName))
    product.emitForWarpgroups();
  else
    product.emitForWarps();
}

/// The results pass through the instruction, or LLVM could use them earlier.
void distribute(Emitter &b, Registers &registers, simt::WaitOp op) {
  SmallVector<Value> before;
  for (Value tile : op.getTiles())
    for (int64_t i = 0; i < registers.count(tile); ++i)
      before.push_back(registers.get(tile, i));
  int64_t count = std::ssize(before);
  std::string constraints =
      fmt::format("{},{},~{{memory}}",
                  fmt::join(SmallVector<const char *>(count, "=f"), ","),
                  fmt::join(llvm::to_vector(llvm::seq(count)), ","));
  SmallVector<Value> after = toElements(
      b,
      assembly(
          b, fmt::format("wgmma.wait_group.sync.aligned {};", op.getPending()),
          constraints, before, structOf(b.getF32Type(), count)));
  ArrayRef<Value> rest = after;
  for (Value tile : op.getTiles()) {
    registers.setElements(tile, 0, rest.take_front(registers.count(tile)));
    rest = rest.drop_front(registers.count(tile));
  }
}

} // namespace attn::gpu
