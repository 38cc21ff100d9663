// The algebra of register layouts.

#include "SIMT/SIMTOps.h"

#include <numeric>

using namespace mlir;

namespace attn::simt {

static RegistersAttr withoutUnitDigits(MLIRContext *context,
                                       SmallVector<Digit> registers,
                                       SmallVector<Digit> threads) {
  auto isUnit = [](const Digit &digit) { return digit.size == 1; };
  llvm::erase_if(registers, isUnit);
  llvm::erase_if(threads, isUnit);
  return RegistersAttr::get(context, registers, threads);
}

RegistersAttr RegistersAttr::getProduct(MLIRContext *context, Offset shape,
                                        int64_t warps) {
  int64_t band = 16 * warps;
  return withoutUnitDigits(context,
                           {{2, {0, 1}},
                            {2, {8, 0}},
                            {shape[1] / 8, {0, 8}},
                            {shape[0] / band, {band, 0}}},
                           {{4, {0, 2}}, {8, {1, 0}}, {warps, {16, 0}}});
}

RegistersAttr RegistersAttr::getRuns(MLIRContext *context, Offset shape,
                                     int64_t threads, int64_t run,
                                     int64_t across) {
  // Powers of two keep a thread's offsets and its registers' in separate bits.
  int64_t usable = threads & -threads, runs = shape[1] / run;
  int64_t down = std::gcd(usable / across, shape[0]);
  int64_t further = std::gcd(usable / across / down, runs / across);
  int64_t wide = across * further;
  return withoutUnitDigits(context,
                           {{run, {0, 1}},
                            {runs / wide, {0, run * wide}},
                            {shape[0] / down, {down, 0}}},
                           {{across, {0, run}},
                            {down, {1, 0}},
                            {further, {0, run * across}},
                            {threads / wide / down, {0, 0}}});
}

Offset RegistersAttr::getShape() const {
  Offset shape{1, 1};
  for (ArrayRef<Digit> digits : {getRegisters(), getThreads()})
    for (const Digit &digit : digits)
      for (int dimension : {0, 1})
        shape[dimension] += (digit.size - 1) * digit.step[dimension];
  return shape;
}

MemRefType RegistersAttr::getTileType(Type element) const {
  return MemRefType::get(getShape(), element, AffineMap(), *this);
}

static SmallVector<Digit> without(ArrayRef<Digit> digits, int dimension) {
  return llvm::filter_to_vector<2>(
      digits, [&](const Digit &digit) { return digit.step[dimension] == 0; });
}

RegistersAttr RegistersAttr::collapse(int dimension) const {
  SmallVector<Digit> threads(getThreads());
  for (Digit &digit : threads)
    digit.step[dimension] = 0;
  return get(getContext(), without(getRegisters(), dimension), threads);
}

RegistersAttr RegistersAttr::collapseRegistersOfRows() const {
  SmallVector<Digit> threads(getThreads());
  for (Digit &digit : threads)
    digit.step[1] /= getRun();
  return get(getContext(), without(getRegisters(), 1), threads);
}

SmallVector<Offset> RegistersAttr::getRegisterOffsets() const {
  SmallVector<Offset> offsets{Offset{}};
  for (const Digit &digit : getRegisters()) {
    size_t earlier = offsets.size();
    for (int64_t value = 1; value < digit.size; ++value)
      for (size_t i = 0; i < earlier; ++i)
        offsets.push_back({offsets[i][0] + value * digit.step[0],
                           offsets[i][1] + value * digit.step[1]});
  }
  return offsets;
}

int64_t RegistersAttr::getRun() const {
  ArrayRef<Digit> digits = getRegisters();
  return !digits.empty() && digits[0].step == Offset{0, 1} ? digits[0].size : 1;
}

} // namespace attn::simt
