#include "Simulator/RegisterFile.h"

namespace attn::sim {
namespace {

/// `values` is cut to `type` and extended again, so that a register may be
/// wider than the instruction's type.
inline uint64_t extend(uint64_t value, uint64_t mask, uint64_t sign) {
  return ((value & mask) ^ sign) - sign;
}

uint64_t getSignBit(Type type) {
  return uint64_t(type.isSigned()) << (type.bits - 1);
}

ATTN_SIM_VECTORIZED void load(const Row *rows, bool wide, Type type, int part,
                              Integers &__restrict values) {
  if (wide) {
    for (int lane = 0; lane < warpSize; ++lane)
      values[lane] = rows[0][lane] | uint64_t(rows[1][lane]) << 32;
    return;
  }
  uint64_t mask = lowBits(type.bits), sign = getSignBit(type);
  for (int lane = 0; lane < warpSize; ++lane)
    values[lane] = extend(rows[0][lane] >> 16 * part, mask, sign);
}

/// Replaces the bits in `field`.
ATTN_SIM_VECTORIZED void blend(Row &row, Row values, Mask active,
                               uint32_t field) {
  for (int lane = 0; lane < warpSize; ++lane)
    row[lane] ^= (row[lane] ^ values[lane]) & field & -(active >> lane & 1);
}

ATTN_SIM_VECTORIZED void store(Row *__restrict rows, bool wide, Type type,
                               int part, const Integers &values, Mask active) {
  uint64_t mask = lowBits(type.bits), sign = getSignBit(type);
  uint32_t field = type.parts == 1 ? ~0u : 0xFFFFu << 16 * part;
  for (int half = 0; half <= wide; ++half) {
    Row row;
    for (int lane = 0; lane < warpSize; ++lane)
      row[lane] = extend(values[lane], mask, sign) >> 32 * half << 16 * part;
    if (active == allLanes && type.parts == 1)
      rows[half] = row;
    else
      blend(rows[half], row, active, field);
  }
}

ATTN_SIM_VECTORIZED Mask collectLowBits(const Row &row) {
  Mask mask = 0;
  for (int lane = 0; lane < warpSize; ++lane)
    mask |= (row[lane] & 1) << lane;
  return mask;
}

} // namespace

RegisterFile::RegisterFile(const PTXKernel &kernel) {
  Row garbage;
  garbage.fill(~0u);
  rows.assign(kernel.rows, garbage);
  for (auto [value, row] : kernel.constants) {
    rows[row].fill(value);
    rows[row + 1].fill(value >> 32);
  }
}

Integers RegisterFile::read(const PTXOperand &operand, Type type,
                            int part) const {
  Integers values;
  load(&rows[operand.row], operand.wide && type.bits == 64, type, part, values);
  if (operand.negated || operand.offset)
    for (uint64_t &value : values)
      value = (value ^ operand.negated) + operand.offset;
  return values;
}

void RegisterFile::write(const PTXOperand &operand, Type type,
                         const Integers &values, int part) {
  store(&rows[operand.row], operand.wide, type, part, values, active);
}

Mask RegisterFile::test(const PTXOperand &predicate) const {
  Mask holds = collectLowBits(rows[predicate.row]);
  return predicate.negated ? ~holds : holds;
}

void RegisterFile::writePredicate(const PTXOperand &predicate, Mask holds) {
  Row values;
  for (int lane = 0; lane < warpSize; ++lane)
    values[lane] = holds >> lane & 1;
  blend(rows[predicate.row], values, active, ~0u);
}

void RegisterFile::move(const PTXOperand &to, const PTXOperand &from) {
  for (int half = 0; half <= (to.wide && from.wide); ++half)
    if (active == allLanes)
      rows[to.row + half] = rows[from.row + half];
    else
      blend(rows[to.row + half], rows[from.row + half], active, ~0u);
}

} // namespace attn::sim
