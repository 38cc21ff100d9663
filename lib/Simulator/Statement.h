#ifndef ATTN_SIMULATOR_STATEMENT_H
#define ATTN_SIMULATOR_STATEMENT_H

#include "Simulator/Memory.h"
#include "Simulator/Program.h"

#include <initializer_list>

namespace attn::sim {

/// An instruction that is being decoded. A decoder takes each modifier that it
/// understands, and any that is left makes the instruction unknown.
class Statement {
public:
  using Names = std::initializer_list<std::string_view>;

  /// `mnemonic` is an opcode with its modifiers.
  explicit Statement(std::string_view mnemonic);

  Instruction decode();

  bool take(std::string_view modifier);
  /// The position in `choices` of the one that is there.
  std::optional<size_t> takeOneOf(Names choices);
  size_t require(Names choices);
  /// Takes modifiers that make no difference here.
  void ignore(Names names);
  void ignoreOrdering();
  /// The first type that is left.
  Type takeType();
  /// Whether the last type is a floating-point one.
  bool isReal() const;
  Space takeSpace();
  Rounding takeRounding();

  size_t size() const { return instruction.operands.size(); }
  void expectOperands(size_t count) const;
  uint64_t getImmediate(size_t operand) const;
  /// The last operand names the lanes that execute this together.
  void joinMembers();
  /// The whole warp executes this together.
  void joinWarp() { instruction.members = everyLane; }

  [[noreturn]] void reject() const;

  std::string_view opcode;
  Instruction instruction;
  /// How many operands lie between each pair of commas.
  std::vector<size_t> groups;
  /// By operand.
  std::map<size_t, uint64_t> immediates;
  /// Where its labels lead.
  std::vector<uint32_t> targets;
  PTXOperand everyLane;

private:
  std::vector<std::string_view> modifiers;
};

/// Each returns null for an instruction that is not of its kind.
Action decodeAccess(Statement &statement);
Action decodeControl(Statement &statement);
Action decodeConversion(Statement &statement);
Action decodeCopy(Statement &statement);
Action decodeFloat(Statement &statement);
Action decodeInteger(Statement &statement);
Action decodeSynchronization(Statement &statement);
Action decodeTensorCore(Statement &statement);

inline void doNothing(Warp &, const Instruction &) {}

} // namespace attn::sim

#endif // ATTN_SIMULATOR_STATEMENT_H
