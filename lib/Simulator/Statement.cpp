#include "Simulator/Statement.h"

#include "Runtime/Fail.h"

#include <algorithm>

namespace attn::sim {

Statement::Statement(std::string_view mnemonic) {
  for (size_t dot; (dot = mnemonic.rfind('.')) != std::string_view::npos;) {
    modifiers.insert(modifiers.begin(), mnemonic.substr(dot + 1));
    mnemonic = mnemonic.substr(0, dot);
  }
  opcode = mnemonic;
}

Instruction Statement::decode() {
  for (auto decoder :
       {decodeAccess, decodeControl, decodeConversion, decodeCopy,
        decodeSynchronization, decodeTensorCore, decodeFloat, decodeInteger})
    if (!instruction.action)
      instruction.action = decoder(*this);
  if (!instruction.action || !modifiers.empty())
    reject();
  return std::move(instruction);
}

bool Statement::take(std::string_view modifier) {
  auto found = std::ranges::find(modifiers, modifier);
  if (found == modifiers.end())
    return false;
  modifiers.erase(found);
  return true;
}

std::optional<size_t> Statement::takeOneOf(Names choices) {
  for (const std::string_view &choice : choices)
    if (take(choice))
      return &choice - choices.begin();
  return std::nullopt;
}

size_t Statement::require(Names choices) {
  std::optional<size_t> choice = takeOneOf(choices);
  if (!choice)
    reject();
  return *choice;
}

void Statement::ignore(Names names) {
  for (std::string_view name : names)
    take(name);
}

void Statement::ignoreOrdering() {
  ignore({"weak", "volatile", "relaxed", "acquire", "release", "acq_rel", "sc",
          "cta", "cluster", "gpu", "sys"});
}

Type Statement::takeType() {
  for (std::string_view modifier : modifiers)
    if (std::optional<Type> type = Type::parse(modifier)) {
      take(modifier);
      return *type;
    }
  reject();
}

bool Statement::isReal() const {
  std::optional<Type> type =
      modifiers.empty() ? std::nullopt : Type::parse(modifiers.back());
  return type && type->isReal();
}

Space Statement::takeSpace() {
  if (takeOneOf({"shared", "shared::cta", "shared::cluster"}))
    return Space::Shared;
  if (takeOneOf({"param", "param::entry"}))
    return Space::Parameter;
  if (take("local"))
    return Space::Local;
  return take("global") ? Space::Global : Space::Generic;
}

Rounding Statement::takeRounding() {
  take("rn");
  return {.flush = take("ftz"), .relu = take("relu")};
}

void Statement::expectOperands(size_t count) const {
  if (size() != count)
    reject();
}

uint64_t Statement::getImmediate(size_t operand) const {
  auto found = immediates.find(operand);
  if (found == immediates.end())
    reject();
  return found->second;
}

void Statement::joinMembers() {
  if (size() == 0)
    reject();
  instruction.members = instruction.operands.back();
}

void Statement::reject() const {
  fail("the simulator does not know the instruction at PTX {}",
       instruction.describe());
}

} // namespace attn::sim
