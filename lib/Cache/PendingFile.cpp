#include "Cache/PendingFile.h"

#include "llvm/Support/Error.h"
#include "llvm/Support/Path.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <random>
#include <unistd.h>

namespace attn {

static std::string getFolder(llvm::StringRef path) {
  llvm::StringRef folder = llvm::sys::path::parent_path(path);
  return folder.empty() ? "." : folder.str();
}

PendingFile::PendingFile(std::string path, mode_t mode, std::error_code &error)
    : destination(std::move(path)) {
  constexpr int flags = O_WRONLY | O_CLOEXEC;
  descriptor = open(getFolder(destination).c_str(), flags | O_TMPFILE, mode);
  if (descriptor >= 0 && access(getLink().c_str(), F_OK) == 0)
    return;
  close(descriptor);
  std::string name = makeTemporaryName();
  descriptor = open(name.c_str(), flags | O_CREAT | O_EXCL, mode);
  if (descriptor < 0)
    error = llvm::errnoAsErrorCode();
  else
    temporary = name;
}

PendingFile::~PendingFile() {
  close(descriptor);
  if (!temporary.empty())
    unlink(temporary.c_str());
}

std::string PendingFile::makeTemporaryName() const {
  std::random_device random;
  return fmt::format("{}/partial-{:x}{:x}{}", getFolder(destination), random(),
                     random(), llvm::sys::path::extension(destination).str());
}

/// The only path to a file that has no name.
std::string PendingFile::getLink() const {
  return fmt::format("/proc/self/fd/{}", descriptor);
}

std::error_code PendingFile::commit() {
  auto linkAs = [&](const std::string &name) {
    return linkat(AT_FDCWD, getLink().c_str(), AT_FDCWD, name.c_str(),
                  AT_SYMLINK_FOLLOW) == 0;
  };
  if (temporary.empty()) {
    if (linkAs(destination))
      return {};
    // Only a rename can replace a file.
    std::string name = makeTemporaryName();
    if (!linkAs(name))
      return llvm::errnoAsErrorCode();
    temporary = name;
  }
  // A file server may not say that its disk is full until the file is closed.
  if (close(std::exchange(descriptor, -1)) != 0 ||
      rename(temporary.c_str(), destination.c_str()) != 0)
    return llvm::errnoAsErrorCode();
  temporary.clear();
  return {};
}

} // namespace attn
