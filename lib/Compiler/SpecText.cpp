#include "Compiler/SpecText.h"

#include "Runtime/Fail.h"

#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/JSON.h"

#include <cstdio>

namespace attn {

std::string readSpec(const std::string &path) {
  std::unique_ptr<FILE, int (*)(FILE *)> file(std::fopen(path.c_str(), "re"),
                                              std::fclose);
  std::string bytes;
  char chunk[4096];
  while (file && !std::feof(file.get()) && !std::ferror(file.get()) &&
         bytes.size() <= maxSpecBytes)
    bytes.append(chunk, std::fread(chunk, 1, sizeof(chunk), file.get()));
  if (!file || std::ferror(file.get()))
    fail("cannot read {}: {}", path, llvm::errnoAsErrorCode().message());
  return bytes.substr(0, maxSpecBytes + 1);
}

std::string decodeSpec(std::string_view bytes) {
  std::string copy(bytes), narrowed; // The copy is aligned.
  llvm::ArrayRef<char> units(copy.data(), copy.size());
  bool isWide = llvm::hasUTF16ByteOrderMark(units) &&
                llvm::convertUTF16ToUTF8String(units, narrowed);
  llvm::StringRef source = isWide ? narrowed : copy;
  source.consume_front("\xEF\xBB\xBF");

  std::string text;
  for (size_t i = 0; i < source.size(); ++i)
    if (!source.substr(i).starts_with("\r\n"))
      text += source[i] == '\r' ? '\n' : source[i];
  return llvm::json::isUTF8(text) ? text : llvm::json::fixUTF8(text);
}

} // namespace attn
