#ifndef ATTN_TOOLS_COMMON_OUTPUTFILE_H
#define ATTN_TOOLS_COMMON_OUTPUTFILE_H

#include "Cache/PendingFile.h"

#include <llvm/ADT/ArrayRef.h>
#include <llvm/Support/raw_ostream.h>

namespace attn::tool {

/// A file that changes all at once, on `commit`, or not at all: an error, a
/// full disk or an interrupt leaves what was there.
class OutputFile {
public:
  explicit OutputFile(std::string path);
  ~OutputFile();
  OutputFile(const OutputFile &) = delete;
  OutputFile &operator=(const OutputFile &) = delete;

  /// Whether `path` is standard output, a device or a pipe, which are written
  /// to and not replaced.
  static bool isStream(const std::string &path);

  /// Throws if `path` is one of the files that the tool reads, by any name.
  static void refuseToReplace(const std::string &path,
                              llvm::ArrayRef<std::string> inputs);

  llvm::raw_ostream &getStream() { return *stream; }
  /// Throws if the disk is full, and changes nothing yet.
  void flush();
  void commit();

private:
  void require(std::error_code error) const;

  std::string path;
  std::optional<PendingFile> pending;
  std::unique_ptr<llvm::raw_fd_ostream> stream;
};

} // namespace attn::tool

#endif // ATTN_TOOLS_COMMON_OUTPUTFILE_H
