#ifndef ATTN_RUN_SAFETENSORS_H
#define ATTN_RUN_SAFETENSORS_H

#include "attn/Kernel.h"

#include <fstream>
#include <llvm/Support/JSON.h>
#include <map>

namespace attn::run {

/// A safetensors file whose header has been checked. Only the tensors that are
/// asked for are read, each straight into memory of its own.
class TensorFile {
public:
  explicit TensorFile(std::string path);

  const std::string &getPath() const { return path; }
  std::vector<std::string> getNames() const;
  bool contains(const std::string &name) const {
    return entries.contains(name);
  }
  Tensor read(const std::string &name);

private:
  struct TensorEntry {
    std::string type;
    std::vector<int64_t> shape;
    /// Byte offsets from the end of the header.
    int64_t begin, end;
  };

  void readBytes(int64_t offset, std::span<char> bytes);
  void parseHeader(llvm::StringRef text);
  void checkOffsets(int64_t available) const;

  std::string path;
  std::ifstream file;
  int64_t dataStart;
  std::map<std::string, TensorEntry> entries;
};

void writeTensors(const Results &results, llvm::raw_ostream &out);

} // namespace attn::run

#endif // ATTN_RUN_SAFETENSORS_H
