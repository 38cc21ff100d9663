#include "NearMisses.h"

#include "Runtime/Fail.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

namespace attn::run {

/// Only the letters and digits, in lower case.
static std::string squeeze(llvm::StringRef name) {
  std::string letters = name.lower();
  std::erase_if(letters, std::not_fn(llvm::isAlnum));
  return letters;
}

static bool isNearMiss(llvm::StringRef held, llvm::StringRef wanted) {
  std::string heldLetters = squeeze(held), wantedLetters = squeeze(wanted);
  llvm::StringRef a = heldLetters, b = wantedLetters;
  // The field's own synonyms.
  constexpr std::pair<llvm::StringLiteral, llvm::StringLiteral> synonyms[] = {
      {"q", "query"}, {"q", "queries"}, {"k", "key"},      {"k", "keys"},
      {"v", "value"}, {"v", "values"},  {"out", "output"}, {"dout", "do"}};
  if (a == b || llvm::any_of(synonyms, [&](const auto &pair) {
        return (a == pair.first && b == pair.second) ||
               (a == pair.second && b == pair.first);
      }))
    return true;
  // One short name is no likelier meant than another, nor is one of a numbered
  // series.
  bool isNumbered = !b.empty() && llvm::isDigit(b.back());
  if (b.size() > 3 && !isNumbered &&
      (a.edit_distance(b, /*AllowReplacements=*/true, 2) == 1 ||
       (a.size() == b.size() && a.edit_distance(b) == 2 &&
        std::ranges::is_permutation(a, b))))
    return true;
  return wanted.starts_with("d_") && a.contains(b.drop_front()) &&
         (a.contains("grad") || a.starts_with(b));
}

void refuseNearMiss(const TensorFile &file, const std::string &name,
                    const Kernel &kernel) {
  std::vector<std::string> taken = kernel.inputNames();
  llvm::append_range(taken, kernel.resultNames());
  for (const std::string &held : file.getNames())
    if (!llvm::is_contained(taken, held) &&
        (isNearMiss(held, name) || llvm::StringRef(held).ends_with("." + name)))
      fail("{} holds '{}' but no '{}'; rename the tensor if that is what it is",
           file.getPath(), held, name);
}

} // namespace attn::run
