#include "Common/OutputFile.h"

#include "Runtime/Fail.h"

namespace attn::tool {

namespace fs = llvm::sys::fs;

bool OutputFile::isStream(const std::string &path) {
  return path == "-" || (fs::exists(path) && !fs::is_regular_file(path));
}

OutputFile::OutputFile(std::string filePath) : path(std::move(filePath)) {
  if (isStream(path)) {
    std::error_code error;
    stream = std::make_unique<llvm::raw_fd_ostream>(path, error);
    require(error);
    return;
  }
  if (fs::real_path(path, destination))
    destination = path;
  auto created = fs::TempFile::create(destination + ".%%%%%%.partial");
  require(llvm::errorToErrorCode(created.takeError()));
  temporary = std::move(*created);
  stream = std::make_unique<llvm::raw_fd_ostream>(temporary->FD,
                                                  /*shouldClose=*/false);
}

OutputFile::~OutputFile() {
  // A stream that is destroyed with an error ends the process.
  stream->flush();
  stream->clear_error();
  if (temporary)
    llvm::consumeError(temporary->discard());
}

void OutputFile::commit() {
  stream->flush();
  require(stream->error());
  if (!temporary)
    return;
  llvm::Error error = temporary->keep(destination);
  temporary.reset();
  require(llvm::errorToErrorCode(std::move(error)));
}

void OutputFile::require(std::error_code error) const {
  if (error)
    fail("cannot write {}: {}", path, error.message());
}

} // namespace attn::tool
