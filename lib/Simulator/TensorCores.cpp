// mma.sync, wgmma, and the loads of their fragments. The layouts and the
// rounding are those of test/GPU/Hardware/README.md.
#include "Simulator/Block.h"
#include "Simulator/Statement.h"
#include "Simulator/TensorMap.h"

#include <cstring>

namespace attn::sim {
namespace {

/// A warp's share of a product has this many rows, and sums this many terms.
constexpr int rows = 16, depth = 16, widest = 256;
constexpr int chunkElements = 8;

/// A row of A, or a column of B.
using Line = std::array<float, depth>;
/// A column of the accumulator, or of A.
using Column = std::array<float, rows>;
using Chunk = std::array<uint16_t, chunkElements>;

/// The greatest power of two in the magnitude, or infinity if it is not finite.
inline float getPower(float value) {
  return std::bit_cast<float>(std::bit_cast<uint32_t>(value) & 0x7F800000);
}

/// Adds a·b to `sums`. Each term is truncated to 25 bits below the largest
/// exponent, and their exact sum is truncated to f32.
ATTN_SIM_VECTORIZED void multiply(const Line *a, const Line *b, Column *sums,
                                  int columns) {
  constexpr auto tiny = std::bit_cast<uint32_t>(0x1p-100f);
  constexpr auto huge = std::bit_cast<uint32_t>(0x1p126f);
  std::array<Column, depth> values, powers;
  for (int k = 0; k < depth; ++k)
    for (int row = 0; row < rows; ++row)
      powers[k][row] = getPower(values[k][row] = a[row][k]);

  for (int column = 0; column < columns; ++column) {
    const Line factors = b[column];
    const Column before = sums[column];
    // As bits, so that NaN is the largest of all.
    std::array<uint32_t, rows> largest;
    for (int row = 0; row < rows; ++row)
      largest[row] = std::bit_cast<uint32_t>(getPower(before[row]));
    for (int k = 0; k < depth; ++k)
#pragma clang loop unroll(disable) vectorize_width(16)
      for (int row = 0; row < rows; ++row)
        largest[row] = std::max(
            largest[row],
            std::bit_cast<uint32_t>(powers[k][row] * getPower(factors[k])));

    Column scales;
    std::array<uint32_t, rows> ordinary;
    uint32_t allOrdinary = ~0u;
    for (int row = 0; row < rows; ++row) {
      ordinary[row] =
          -uint32_t(largest[row] - tiny < huge - tiny || !largest[row]);
      allOrdinary &= ordinary[row];
      scales[row] =
          0x1p25f / std::bit_cast<float>(std::clamp(largest[row], tiny, huge));
    }
    auto truncate = [&](float term, int row) {
      return int32_t(std::bit_cast<float>(
          std::bit_cast<uint32_t>(term * scales[row]) & ordinary[row]));
    };
    std::array<int32_t, rows> products{};
    for (int k = 0; k < depth; ++k)
#pragma clang loop unroll(disable) vectorize_width(16)
      for (int row = 0; row < rows; ++row)
        products[row] += truncate(values[k][row] * factors[k], row);
    for (int row = 0; row < rows; ++row) {
      double exact = double(products[row]) + truncate(before[row], row);
      auto kept = std::bit_cast<double>(std::bit_cast<uint64_t>(exact) &
                                        ~lowBits(52 - 23));
      sums[column][row] = float(kept) / scales[row];
    }

    // Infinities, NaN and the ends of the range get plain sums.
    for (int row = 0; !allOrdinary && row < rows; ++row) {
      if (ordinary[row])
        continue;
      sums[column][row] = before[row];
      for (int k = 0; k < depth; ++k)
        sums[column][row] += values[k][row] * factors[k];
    }
  }
}

/// Reads the lines of A from four registers, or those of B from two.
void readFactor(Warp &warp, const PTXOperand *registers, int lineCount,
                Type::Kind kind, Line *lines) {
  int blocks = lineCount / 8;
  for (int r = 0; r < 2 * blocks; ++r) {
    const Row &row = warp.getRow(registers[r]);
    for (int lane = 0; lane < warpSize; ++lane)
      for (int half = 0; half < 2; ++half)
        lines[r % blocks * 8 + lane / 4][r / blocks * 8 + lane % 4 * 2 + half] =
            widenHalf(row[lane] >> 16 * half, kind);
  }
}

/// Visits each element of an accumulator and the register that holds it.
template <typename Visit>
void forAccumulator(Warp &warp, const PTXOperand *registers, int columns,
                    Column *sums, Visit visit) {
  for (int r = 0; r < columns / 2; ++r) {
    Row &row = warp.getRow(registers[r]);
    Column *first = &sums[r / 4 * 8 + r % 2];
    for (int lane = 0; lane < warpSize; ++lane)
      visit(first[lane % 4 * 2][r / 2 % 2 * 8 + lane / 4], row[lane]);
  }
}

constexpr auto fromRegister = [](float &sum, uint32_t bits) {
  sum = std::bit_cast<float>(bits);
};
constexpr auto toRegister = [](float sum, uint32_t &bits) {
  bits = std::bit_cast<uint32_t>(sum);
};

/// Takes ".f32.T.T", where T is f16 or bf16.
Type::Kind takeFactorKind(Statement &s) {
  Type sum = s.takeType(), a = s.takeType(), b = s.takeType();
  if (sum.bits != 32 || !a.isReal() || a.bits != 16 || a.kind != b.kind)
    s.reject();
  return a.kind;
}

Action decodeWarpProduct(Statement &s) {
  for (std::string_view modifier : {"m16n8k16", "row", "col"})
    s.require({modifier});
  Type::Kind kind = takeFactorKind(s);
  s.require({"f32"});
  s.expectOperands(14);
  return [=](Warp &warp, const Instruction &i) {
    warp.requireAllLanes();
    constexpr int columns = 8;
    Line a[rows], b[columns];
    Column sums[columns];
    readFactor(warp, &i[4], rows, kind, a);
    readFactor(warp, &i[8], columns, kind, b);
    forAccumulator(warp, &i[10], columns, sums, fromRegister);
    multiply(a, b, sums, columns);
    forAccumulator(warp, &i[0], columns, sums, toRegister);
  };
}

/// An operand of wgmma that lies in shared memory.
class Descriptor {
public:
  Descriptor(Warp &warp, const PTXOperand &operand) {
    Integers lanes = warp.read(operand, u64);
    uint64_t bits = lanes[0];
    if (std::ranges::count(lanes, bits) != warpSize)
      throw Fault("the lanes of a warp give different descriptors");
    start = (bits & 0x3FFF) * chunkBytes;
    leading = (bits >> 16 & 0x3FFF) * chunkBytes;
    stride = (bits >> 32 & 0x3FFF) * chunkBytes;
    baseOffset = bits >> 49 & 7;
    width = std::array{0, 128, 64, 32}[bits >> 62];
  }

  /// The chunk that starts at element `k` of a line. It runs along k, or along
  /// the lines if the operand is transposed.
  uint32_t locate(uint32_t line, uint32_t k, bool transposed) const {
    uint32_t offset;
    if (!transposed)
      offset = line / 8 * stride + (width ? line % 8 * width + 2 * k
                                          : line % 8 * 16 + k / 8 * leading);
    else if (width)
      offset = 2 * line / width * leading + 2 * line % width + k / 8 * stride +
               k % 8 * width;
    else
      offset = line / 8 * stride + k / 8 * leading + k % 8 * 16;
    return swizzle(start + offset, width, baseOffset);
  }

private:
  uint32_t start, leading, stride, baseOffset, width;
};

void readSharedFactor(Warp &warp, const Instruction &i,
                      const PTXOperand &operand, int firstLine, int lineCount,
                      bool transposed, Type::Kind kind, Line *lines) {
  Descriptor descriptor(warp, operand);
  for (int line = 0; line < lineCount; line += transposed ? chunkElements : 1)
    for (int k = 0; k < depth; k += transposed ? 1 : chunkElements) {
      SharedRange range{descriptor.locate(firstLine + line, k, transposed),
                        chunkBytes};
      Chunk chunk;
      std::memcpy(&chunk,
                  warp.block.shared.beginAsyncRead(range, warp.index, i),
                  chunkBytes);
      warp.products.reads.add(range);
      std::array<float, chunkElements> values;
      for (int e = 0; e < chunkElements; ++e)
        values[e] = widenHalf(chunk[e], kind);
      if (transposed)
        for (int e = 0; e < chunkElements; ++e)
          lines[line + e][k] = values[e];
      else
        std::ranges::copy(values, &lines[line][k]);
    }
}

/// The operands are `{d}, {a}, b, scale-d, scale-a, scale-b, transpose-b`, or
/// with A in shared memory `{d}, a, b, ..., transpose-a, transpose-b`.
Action decodeWarpgroupProduct(Statement &s) {
  if (s.groups.size() < 7)
    s.reject();
  size_t a = s.groups[0], b = a + s.groups[1];
  int columns = 2 * a;
  bool sharedA = s.groups[1] == 1;
  if (columns % 8 || columns > widest || (!sharedA && s.groups[1] != 4))
    s.reject();
  s.require({fmt::format("m64n{}k16", columns)});
  s.expectOperands(b + 5 + sharedA);
  Type::Kind kind = takeFactorKind(s);
  if (s.getImmediate(b + 2) != 1 || s.getImmediate(b + 3) != 1)
    s.reject();
  bool transposeA = sharedA && s.getImmediate(b + 4);
  bool transposeB = s.getImmediate(s.size() - 1);
  s.instruction.followsProducts = true;

  return [=](Warp &warp, const Instruction &i) {
    warp.requireAllLanes();
    Line left[rows], right[widest];
    Column sums[widest];
    if (sharedA) {
      readSharedFactor(warp, i, i[a], warp.index % warpsPerGroup * rows, rows,
                       transposeA, kind, left);
    } else {
      readFactor(warp, &i[a], rows, kind, left);
      for (size_t r = a; r < b; ++r) {
        warp.products.checkUse(i[r], Access::Read);
        warp.products.hold(i[r], Products::Factor, i);
      }
    }
    readSharedFactor(warp, i, i[b], 0, columns, transposeB, kind, right);
    if (warp.test(i[b + 1]))
      forAccumulator(warp, &i[0], columns, sums, fromRegister);
    else
      std::fill_n(sums, columns, Column{});
    multiply(left, right, sums, columns);
    forAccumulator(warp, &i[0], columns, sums, toRegister);
    for (size_t r = 0; r < a; ++r)
      warp.products.hold(i[r], Products::Accumulator, i);
  };
}

/// A product is the work of four warps, so it ends for all of them at once.
void waitForProducts(Warp &warp, int64_t allowed) {
  Block &block = warp.block;
  int64_t end = warp.products.reads.getCommitted() - allowed;
  size_t first = warp.index / warpsPerGroup * warpsPerGroup;
  if (first + warpsPerGroup > block.warps.size())
    throw Fault("its warpgroup has fewer than four warps");
  for (size_t index = first; index < first + warpsPerGroup; ++index)
    if (block.warps[index].products.reads.getCommitted() < end)
      return warp.retry(fmt::format("the wgmma of warp {}", index));
  for (size_t index = first; index < first + warpsPerGroup; ++index)
    block.warps[index].products.reads.retire(
        end, [&](SharedRange range) { block.shared.endAsyncRead(range); });
  warp.products.finish(end);
}

Action decodeWarpgroup(Statement &s) {
  if (s.take("fence"))
    return doNothing;
  if (s.take("commit_group"))
    return [](Warp &warp, const Instruction &) {
      warp.products.reads.commit();
      warp.block.noteProgress();
    };
  if (s.take("wait_group"))
    return [allowed = s.getImmediate(0)](Warp &warp, const Instruction &) {
      waitForProducts(warp, allowed);
    };
  s.require({"mma_async"});
  return decodeWarpgroupProduct(s);
}

Action decodeMatrixLoad(Statement &s) {
  s.require({"m8n8"});
  s.require({"b16"});
  int count = 1 << s.require({"x1", "x2", "x4"});
  s.expectOperands(count + 1);
  bool transposed = s.take("trans");
  Space space = s.takeSpace();
  return [=](Warp &warp, const Instruction &i) {
    warp.requireAllLanes();
    Integers addresses = warp.readAddresses(i[count], space);
    // A register, seen across the lanes, is an 8 by 8 matrix in row order.
    std::array<Chunk, 8> matrices[4];
    warp.forActive([&](int lane) {
      if (lane >= 8 * count)
        return;
      checkAlignment(addresses[lane], chunkBytes);
      std::memcpy(
          &matrices[lane / 8][lane % 8],
          warp.locate(space, addresses[lane], chunkBytes, Access::Read, lane),
          chunkBytes);
    });
    for (int index = 0; index < count; ++index) {
      std::array<Chunk, 8> matrix = matrices[index];
      for (int row = 0; transposed && row < 8; ++row)
        for (int column = 0; column < 8; ++column)
          matrix[row][column] = matrices[index][column][row];
      warp.getRow(i[index]) = std::bit_cast<Row>(matrix);
    }
  };
}

} // namespace

Action decodeTensorCore(Statement &s) {
  std::string_view op = s.opcode;
  if (op != "mma" && op != "wgmma" && op != "ldmatrix")
    return nullptr;
  s.require({"sync"});
  s.require({"aligned"});
  s.joinWarp();
  return op == "mma"     ? decodeWarpProduct(s)
         : op == "wgmma" ? decodeWarpgroup(s)
                         : decodeMatrixLoad(s);
}

} // namespace attn::sim
