#include "GPU/Sweep/Stage.h"

#include "attn/abi.h"
#include "mlir/Dialect/LLVMIR/LLVMTypes.h"

#include <numeric>

using namespace mlir;

namespace attn::gpu {

/// The swizzle's pattern repeats after so many bytes.
static constexpr int64_t tileAlignment = 1024;

void multiply(const GridSweep &sweep, const Matrix &left, const Matrix &right,
              const PiecePairs &pairs, Value sums, bool startsAtZero,
              std::optional<int64_t> first) {
  Emitter &b = sweep.b;
  auto mapOf = [&](unsigned first, unsigned second, bool swaps) {
    return AffineMap::getMultiDimMapWithTargets(
        3, {swaps ? second : first, swaps ? first : second}, b.getContext());
  };
  SmallVector<NamedAttribute> attributes{
      {"indexing_maps", b.getAffineMapArrayAttr({mapOf(0, 2, left.sumsRows),
                                                 mapOf(1, 2, right.sumsRows),
                                                 mapOf(0, 1, false)})}};
  if (sweep.tiles.wgmma)
    attributes.emplace_back(simt::asyncName, b.getUnitAttr());
  if (first)
    attributes.emplace_back(
        simt::termsName,
        b.getDenseI64ArrayAttr({*first, *first + instructionDepth}));
  if (startsAtZero)
    fillTile(b, sums, 0);
  for (auto [i, j] : pairs)
    linalg::MatmulOp::create(b, ValueRange{left.pieces[i], right.pieces[j]},
                             sums, attributes);
}

void closeProducts(const GridSweep &sweep) {
  if (sweep.tiles.wgmma)
    commitProducts(sweep.b);
}

void waitForProducts(const GridSweep &sweep, ArrayRef<Value> sums,
                     int64_t pending) {
  if (sweep.tiles.wgmma && !sums.empty())
    simt::WaitOp::create(sweep.b, pending, sums);
}

int64_t Stage::getBytes(const TileOperand &operand, int64_t lines,
                        int64_t features) {
  return operand.pieces * tileAlignment *
         llvm::divideCeilSigned(lines * features * 2, tileAlignment);
}

Stage::Stage(Launch &launch, const TileOperand &operand, int64_t lines,
             int64_t features, int64_t slots)
    : b(launch.b), operand(operand),
      shape(operand.isTransposed ? simt::Offset{features, lines}
                                 : simt::Offset{lines, features}),
      swizzle(std::gcd(shape[1] * 2, 128)),
      slotBytes(getBytes(operand, lines, features)),
      start(launch.reserve(slotBytes * slots, tileAlignment)) {}

SmallVector<Value, 3> Stage::getTiles(const Expr &slot) const {
  auto type = MemRefType::get(shape, operand.type, AffineMap(),
                              simt::SharedAttr::get(b.getContext(), swizzle));
  SmallVector<Value, 3> tiles;
  for (int64_t offset = 0; offset < slotBytes;
       offset += slotBytes / operand.pieces)
    tiles.push_back(simt::SharedOp::create(
        b, type, (start + slot * slotBytes + offset).getValue()));
  return tiles;
}

Matrix Stage::asMatrix(const Expr &slot, bool sumsLines) const {
  return {getTiles(slot), sumsLines != operand.isTransposed};
}

void Stage::fill(const Thread &at, const Expr &slot, const TileAxis &lines,
                 const TileAxis &features, int64_t threads,
                 bool isRolled) const {
  Domain domain{RegistersAttr::getRuns(b.getContext(), shape, threads, chunk,
                                       swizzle / 16),
                {lines, features},
                isRolled};
  if (operand.isTransposed)
    std::swap(domain.tileAxes[0], domain.tileAxes[1]);
  const TileAxis &minor = domain.tileAxes[1];
  SmallVector<Value, 3> tiles = getTiles(slot);
  TileElement::forEach(at, domain, [&](TileElement &element) {
    Expr isInside = element.isInside(0) & element.isInside(1);
    if (operand.copies.empty()) {
      Expr value = select(isInside, element[operand.value], 0.0);
      for (auto [tile, piece] :
           llvm::zip(tiles, splitIntoPieces(value, operand.type, operand.pieces,
                                            /*keepsInfinity=*/false)))
        element.write(tile, piece);
      return;
    }
    Expr count = b.constant(chunk, b.getI32Type());
    if (!minor.isWhole && !at.body.endsWithRun(minor.group->axes, chunk))
      count = min(count, minor.group->size - element.position(1));
    for (auto [tile, load] : llvm::zip(tiles, operand.copies)) {
      Access access(load);
      Value address = element.getAddress(access).getValue();
      Expr wanted = select(element.getGuard(access) & isInside, count, 0);
      element.write(tile, b(simt::FetchOp::create(b, operand.type, address,
                                                  wanted.getValue())));
    }
  });
}

bool Stage::isBox(const Body &body) const {
  constexpr int64_t largestBox = 256;
  const AxisList &major = operand.getMajorAxes();
  if (operand.copies.empty() || major.size() != 1 || shape[0] > largestBox)
    return false;
  Access access(operand.copies[0]);
  const AxisList &minor = operand.getMinorAxes();
  if (!body.isDense(access, minor) ||
      !llvm::equal(minor, access.indices.take_back(minor.size())))
    return false;
  ValueRange outer = access.indices.drop_back(minor.size());
  return !access.guard && outer.size() < ATTN_MAX_BOX_RANK &&
         llvm::is_contained(outer, major[0]) &&
         llvm::count_if(
             outer,
             [&](Value index) { return body.of(index) & body.of(major[0]); }) ==
             1;
}

void Stage::copyBox(Thread &at, const Expr &slot, const TileAxis &lines,
                    const TileAxis &features, const MBarrier &barrier) const {
  const TileAxis &major = operand.isTransposed ? features : lines;
  const TileAxis &minor = operand.isTransposed ? lines : features;
  auto asIndex = [&](const Expr &x) { return b.toIndex(x).getValue(); };
  for (auto [tile, load] : llvm::zip(getTiles(slot), operand.copies)) {
    Access access(load);
    Memory memory(b, access.memref);
    SmallVector<Value> sizes{asIndex(minor.group->size)}, strides;
    SmallVector<Expr> corner{minor.begin};
    SmallVector<int64_t> box{swizzle / 2};
    for (size_t axis = access.indices.size() - minor.group->axes.size();
         axis-- > 0;) {
      bool isMajor = access.indices[axis] == major.group->axes[0];
      sizes.push_back(isMajor
                          ? asIndex(major.group->size)
                          : b.createOrFold<memref::DimOp>(access.memref, axis));
      strides.push_back(asIndex(memory.strides[axis]));
      corner.push_back(isMajor ? major.begin : at[access.indices[axis]]);
      box.push_back(isMajor ? shape[0] : 1);
    }
    Value map = kernel::TensorMapOp::create(
        b, LLVM::LLVMPointerType::get(b.getContext()), asIndex(memory.start),
        sizes, strides, box, /*element_bytes=*/2, swizzle);
    simt::CopyBoxOp::create(
        b, map,
        llvm::map_to_vector(
            corner, [&](const Expr &x) { return b.toI32(x).getValue(); }),
        tile, barrier.address.getValue());
  }
}

} // namespace attn::gpu
