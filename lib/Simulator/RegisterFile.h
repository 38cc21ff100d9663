#ifndef ATTN_SIMULATOR_REGISTERFILE_H
#define ATTN_SIMULATOR_REGISTERFILE_H

#include "Simulator/Program.h"

namespace attn::sim {

/// The registers of a warp's threads. Reads give every lane's value, and writes
/// change only the active lanes. `part` picks a half of a packed pair.
class RegisterFile {
public:
  explicit RegisterFile(const PTXKernel &kernel);

  Integers read(const PTXOperand &operand, Type type, int part = 0) const;
  void write(const PTXOperand &operand, Type type, const Integers &values,
             int part = 0);
  Reals readReals(const PTXOperand &operand, Type type, int part = 0,
                  bool flush = false) const {
    return toReals(read(operand, type, part), type, flush);
  }
  /// The lanes in which a predicate holds.
  Mask test(const PTXOperand &predicate) const;
  void writePredicate(const PTXOperand &predicate, Mask holds);
  void move(const PTXOperand &to, const PTXOperand &from);

  /// The low 32 bits, with no regard for which lanes are active.
  Row &getRow(const PTXOperand &operand) { return rows[operand.row]; }

  Mask active = 0;
  Lanes<bool> carries{};

private:
  std::vector<Row> rows;
};

} // namespace attn::sim

#endif // ATTN_SIMULATOR_REGISTERFILE_H
