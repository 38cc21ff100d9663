#ifndef ATTN_SIMULATOR_REGISTERS_H
#define ATTN_SIMULATOR_REGISTERS_H

#include "Simulator/Program.h"

namespace attn::sim {

/// The registers of a warp's threads. Reads give every lane's value, and writes
/// change only the active lanes. `part` picks a half of a packed pair.
class Registers {
public:
  explicit Registers(const Kernel &kernel);

  Integers read(const Operand &operand, Type type, int part = 0) const;
  void write(const Operand &operand, Type type, const Integers &values,
             int part = 0);
  Reals readReals(const Operand &operand, Type type, int part = 0,
                  bool flush = false) const {
    return toReals(read(operand, type, part), type, flush);
  }
  /// The lanes in which a predicate holds.
  Mask test(const Operand &predicate) const;
  void writePredicate(const Operand &predicate, Mask holds);
  void move(const Operand &to, const Operand &from);

  /// The low 32 bits, with no regard for which lanes are active.
  Row &getRow(const Operand &operand) { return rows[operand.row]; }

  Mask active = 0;
  Lanes<bool> carries{};

private:
  std::vector<Row> rows;
};

} // namespace attn::sim

#endif // ATTN_SIMULATOR_REGISTERS_H
