#ifndef ATTN_SIMULATOR_LEXER_H
#define ATTN_SIMULATOR_LEXER_H

#include <cstdint>
#include <string>
#include <vector>

namespace attn::sim {

/// A cursor over PTX's tokens. A word includes its dots, as in "ld.global.b32".
class Lexer {
public:
  explicit Lexer(std::string_view text);

  /// Empty at the end.
  std::string_view peek(size_t ahead = 0) const;
  std::string_view next();
  bool accept(std::string_view token);
  void expect(std::string_view token);
  bool atNumber() const;
  /// An integer, or the bits of a float such as 0f3F800000.
  uint64_t nextNumber();
  void skipLine();
  void skipPast(std::string_view token);

  int getLine() const;
  /// The text from token `begin` to the next semicolon, on one line.
  std::string quote(size_t begin) const;
  [[noreturn]] void reject(std::string_view why) const;

  size_t position = 0;

private:
  struct Token {
    std::string_view text;
    int line;
  };
  std::vector<Token> tokens;
};

} // namespace attn::sim

#endif // ATTN_SIMULATOR_LEXER_H
