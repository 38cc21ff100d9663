// PTX, decoded so that it runs without looking at text again. Little is known
// beyond what the GPU back end writes and what LLVM may make of that.
#ifndef ATTN_SIMULATOR_PROGRAM_H
#define ATTN_SIMULATOR_PROGRAM_H

#include "Simulator/Numbers.h"

#include <fmt/format.h>

#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

namespace attn::sim {

class Warp;
struct Instruction;

/// Constants, addresses of variables and special registers are all read from
/// rows, as ordinary registers are.
struct PTXOperand {
  uint32_t row = 0;
  /// Whether the next row holds a high half.
  bool wide = false;
  /// For a predicate.
  bool negated = false;
  /// For an address.
  int64_t offset = 0;
};

/// What an instruction did wrong. Its warp adds who and where.
class Fault : public std::runtime_error {
public:
  template <typename... Values>
  explicit Fault(fmt::format_string<Values...> format, Values &&...values)
      : runtime_error(fmt::format(format, std::forward<Values>(values)...)) {}
};

/// What an instruction does to the active lanes of a warp.
using Action = std::function<void(Warp &, const Instruction &)>;

struct Instruction {
  const PTXOperand &operator[](size_t index) const { return operands[index]; }
  /// "line 12 (`add.s32 %r1, %r2, 1`)"
  std::string describe() const {
    return fmt::format("line {} (`{}`)", line, text);
  }

  Action action;
  /// With vectors flattened.
  std::vector<PTXOperand> operands;
  /// How many of the operands are written.
  size_t results = 0;
  std::optional<PTXOperand> guard;
  /// The mask of the lanes that must arrive before any goes on.
  std::optional<PTXOperand> members;
  /// Whether it may name the registers of a wgmma in flight.
  bool followsProducts = false;
  int line = 0;
  std::string text;
};

/// The special registers that vary, which take the first rows.
constexpr std::array<std::string_view, 4> specials = {"%tid.x", "%ntid.x",
                                                      "%ctaid.x", "%nctaid.x"};

struct PTXKernel {
  struct Placed {
    int64_t offset, bytes;
  };

  std::string name;
  std::vector<Instruction> code;
  std::vector<Placed> parameters;
  int64_t parameterBytes = 0, localBytes = 0;
  /// Limits from directives such as .maxntid, by name.
  std::map<std::string, int64_t, std::less<>> directives;

  uint32_t rows = specials.size();
  /// The first of the two rows of each constant.
  std::map<uint64_t, uint32_t> constants;
};

struct PTXProgram {
  std::string target;
  /// Of PTX: 78 for 7.8.
  int version = 0;
  std::vector<PTXKernel> kernels;
};

/// Throws an Error that quotes whatever it does not know.
PTXProgram parse(std::string_view ptx);

} // namespace attn::sim

#endif // ATTN_SIMULATOR_PROGRAM_H
