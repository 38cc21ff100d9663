#include "Compiler/Spec.h"

#include "Graph/Limits.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"

using namespace mlir;

namespace attn {

constexpr size_t maxImports = 64;
/// LLVM converts a number in quadratic time, and with recursion.
constexpr size_t maxWordLength = 1000;

static bool isInName(char c) {
  return llvm::isAlnum(c) || StringRef("_$.%").contains(c);
}

/// The next comment, string, name or other character.
static StringRef takeToken(StringRef text) {
  if (text.starts_with("//"))
    return text.substr(0, text.find_first_of("\r\n"));
  if (text.starts_with("->"))
    return text.take_front(2);
  if (text.front() == '"') {
    size_t end = 1;
    while (end < text.size() && text[end] != '"')
      end += text[end] == '\\' ? 2 : 1;
    return text.take_front(end + 1);
  }
  if (!llvm::isASCII(text.front()))
    return text.take_front(llvm::getNumBytesForUTF8(text.front()));
  return isInName(text.front()) ? text.take_while(isInName) : text.take_front();
}

/// Whether `<` after `token` opens a builtin type or attribute that can hold
/// another, rather than being a comparison.
static bool takesParameters(StringRef token) {
  return llvm::is_contained({"array", "complex", "dense", "dense_resource",
                             "fused", "memref", "sparse", "tensor", "tuple",
                             "vector"},
                            token);
}

/// Such as `i16000000`, alone or in `4xi16000000`. Each number of that type in
/// an attribute would take megabytes.
static bool isWideIntegerType(StringRef token) {
  StringRef type = token.substr(token.rfind('x') + 1);
  (void)(type.consume_front("s") || type.consume_front("u"));
  return !token.starts_with("%") && type.consume_front("i") &&
         type.size() > 4 && llvm::all_of(type, llvm::isDigit);
}

namespace {

/// Follows the aliases that `attn-opt` prints for locations. One may hold
/// others, and so nest or grow in a way that its own brackets do not show.
class LocationAliases {
public:
  static constexpr size_t maxSize = 1000;

  /// Takes in a `#` that `rest` follows. False if it starts neither such an
  /// alias nor an attribute of a graph's generic form.
  bool visitHash(StringRef rest, bool isInGraph) {
    StringRef name = rest.take_while(isInName), number = name;
    // As in `%3#0`, one of several results.
    if (!name.empty() && llvm::all_of(name, llvm::isDigit))
      return isInGraph;
    if (!number.consume_front("loc") || !llvm::all_of(number, llvm::isDigit))
      return name == "attn" || name.starts_with("attn.") ||
             name.starts_with("arith.");
    rest = rest.drop_front(name.size()).ltrim();
    if (rest.consume_front("=")) {
      defined = &sizes[name];
      return rest.ltrim().starts_with("loc(");
    }
    grow(sizes.lookup(name));
    return true;
  }
  void grow(size_t size) {
    if (defined)
      *defined += size;
  }
  bool isTooLarge() const { return defined && *defined > maxSize; }
  void endDefinition() { defined = nullptr; }

private:
  /// How many brackets each has, once it is written out.
  llvm::StringMap<size_t> sizes;
  size_t *defined = nullptr;
};

} // namespace

LogicalResult checkSourceLimits(const llvm::SourceMgr &sources,
                                MLIRContext &context) {
  const llvm::MemoryBuffer &buffer =
      *sources.getMemoryBuffer(sources.getMainFileID());
  StringRef text = buffer.getBuffer(), token, previous;
  auto refuse = [&] {
    auto [line, column] =
        sources.getLineAndColumn(SMLoc::getFromPointer(token.begin()));
    return emitError(FileLineColLoc::get(&context, buffer.getBufferIdentifier(),
                                         line, column));
  };

  if (isBytecode(buffer))
    return emitError(UnknownLoc::get(&context))
           << "a spec is text, not MLIR bytecode";

  std::string open;
  size_t imports = 0;
  LocationAliases aliases;
  for (; !(text = text.ltrim()).empty(); text = text.substr(token.size())) {
    token = takeToken(text);
    if (token.starts_with("//"))
      continue;
    if (token == "(" || token == "[" || token == "{" ||
        (token == "<" && takesParameters(previous))) {
      open += token;
      aliases.grow(1);
    } else if (!open.empty() &&
               StringRef(open.back() == '<' ? ">" : ")]}").contains(token)) {
      open.pop_back();
      if (open.empty())
        aliases.endDefinition();
    }
    previous = token;

    if (open.size() > graph::maxNesting)
      return refuse() << "brackets nest past the limit of " << graph::maxNesting
                      << " levels";
    if (token == "attn.import" && ++imports > maxImports)
      return refuse() << "a spec has a limit of " << maxImports << " imports";
    if (token.size() > maxWordLength && token.front() != '"')
      return refuse() << "a name or a number has a limit of " << maxWordLength
                      << " characters";
    // Text pasted from a page has curly quotes, and spaces that are not.
    if (!llvm::isASCII(token.front()))
      return refuse() << "only a comment can hold '" << token
                      << "', which is not ASCII";
    // These nest or grow in ways that the brackets do not show.
    if (llvm::is_contained({"affine_map", "affine_set", "distinct"}, token) ||
        (token == "#" &&
         !aliases.visitHash(text.drop_front(), !open.empty())) ||
        (token == "!" && open.empty()) || isWideIntegerType(token))
      return refuse() << "a spec cannot hold '" << token << "'"
                      << (token == "#" ? "; a comment starts with '//'" : "");
    if (aliases.isTooLarge())
      return refuse() << "a location has a limit of "
                      << LocationAliases::maxSize << " parts";
  }
  return success();
}

} // namespace attn
