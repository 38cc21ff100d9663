#ifndef ATTN_DSL_PATTERN_H
#define ATTN_DSL_PATTERN_H

#include "attn/dsl/Location.h"

#include <cstdint>
#include <string_view>
#include <type_traits>

namespace attn::dsl {

/// Never defined. Reaching it stops the C++ compiler, which shows `reason`.
void malformedPattern(const char *reason);

/// The pattern of an einsum or a rearrange. A literal is checked while the
/// program compiles, and any other string when the op is made.
class Pattern {
public:
  /// With a count of `operands`, the op has that many and no `sizes`.
  template <std::size_t N>
  consteval Pattern(const char (&literal)[N], std::size_t operands = 0)
      : text(literal) {
    std::size_t arrow = text.find("->"), terms = 0;
    std::uint64_t known = 0;
    std::string_view inputs = text.substr(0, arrow);
    for (std::size_t end = 0; end != inputs.npos; ++terms) {
      end = inputs.find(',');
      known |= getLetters(inputs.substr(0, end), /*isResult=*/false);
      inputs.remove_prefix(end + 1);
    }
    if (operands && terms != operands)
      malformedPattern("the pattern is for another number of operands");
    if (arrow != text.npos &&
        (getLetters(text.substr(arrow + 2), /*isResult=*/true) & ~known) &&
        operands)
      malformedPattern("the result has a letter that no operand has");
  }

  template <typename String>
    requires(std::is_convertible_v<String, std::string_view> &&
             !std::is_array_v<String>)
  Pattern(const String &text) : text(text) {}

  std::string_view text;

private:
  /// A bit for each letter in the pattern of one tensor.
  static consteval std::uint64_t getLetters(std::string_view term,
                                            bool isResult) {
    std::uint64_t letters = 0;
    bool inGroup = false, hasEllipsis = false;
    for (; !term.empty(); term.remove_prefix(1)) {
      char next = term.front();
      if ((next >= 'a' && next <= 'z') || (next >= 'A' && next <= 'Z')) {
        std::uint64_t bit = std::uint64_t{1} << (next - 'A');
        if (isResult && (letters & bit))
          malformedPattern("the result has a letter twice");
        letters |= bit;
      } else if (next == (inGroup ? ')' : '(')) {
        inGroup = !inGroup;
      } else if (term.starts_with("...") && !hasEllipsis) {
        hasEllipsis = true;
        term.remove_prefix(2);
      } else if (next != ' ') {
        malformedPattern("an axis is a letter, one '...' or a group (ab)");
      }
    }
    if (inGroup)
      malformedPattern("a '(' is not closed");
    return letters;
  }
};

/// A pattern for exactly this many operands. It also carries the caller's line,
/// since no default argument can follow a pack.
template <std::size_t Operands>
struct PatternFor : Pattern {
  template <std::size_t N>
  consteval PatternFor(const char (&literal)[N],
                       Location where = Location::here())
      : Pattern(literal, Operands), where(where) {}
  template <typename String>
    requires(std::is_convertible_v<String, std::string_view> &&
             !std::is_array_v<String>)
  PatternFor(const String &text, Location where = Location::here())
      : Pattern(text), where(where) {}

  Location where;
};

} // namespace attn::dsl

#endif // ATTN_DSL_PATTERN_H
