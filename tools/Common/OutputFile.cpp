#include "Common/OutputFile.h"

#include "Runtime/Fail.h"

#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Signals.h>

namespace attn::tool {

namespace fs = llvm::sys::fs;

bool OutputFile::isStream(const std::string &path) {
  return path == "-" || (fs::exists(path) && !fs::is_regular_file(path));
}

void OutputFile::refuseToReplace(const std::string &path,
                                 llvm::ArrayRef<std::string> inputs) {
  for (const std::string &input : inputs)
    if (!isStream(path) && fs::equivalent(path, input))
      fail("writing {} would overwrite {}, which is also read; name another "
           "file",
           path, input);
}

OutputFile::OutputFile(std::string filePath) : path(std::move(filePath)) {
  std::error_code error;
  if (isStream(path)) {
    stream = std::make_unique<llvm::raw_fd_ostream>(path, error);
    require(error);
    return;
  }
  llvm::SmallString<256> destination; // Through any links.
  if (fs::real_path(path, destination))
    destination = path;
  pending.emplace(destination.c_str(), fs::all_read | fs::all_write, error);
  require(error);
  if (!pending->getTemporaryName().empty())
    llvm::sys::RemoveFileOnSignal(pending->getTemporaryName());
  // A private file stays so. Some file systems have no permissions to set.
  if (llvm::ErrorOr<fs::perms> old = fs::getPermissions(destination))
    error = fs::setPermissions(pending->getDescriptor(), *old & fs::all_all);
  stream = std::make_unique<llvm::raw_fd_ostream>(pending->getDescriptor(),
                                                  /*shouldClose=*/false);
}

OutputFile::~OutputFile() {
  // A stream that is destroyed with an error ends the process.
  stream->flush();
  stream->clear_error();
}

void OutputFile::flush() {
  stream->flush();
  require(stream->error());
}

void OutputFile::commit() {
  flush();
  if (pending)
    require(pending->commit());
}

void OutputFile::require(std::error_code error) const {
  if (error)
    fail("cannot write {}: {}", path, error.message());
}

} // namespace attn::tool
