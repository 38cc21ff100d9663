// An entry is a file named by the hash of its key. It holds a checksum of that
// name and the contents, and then the contents. It appears all at once, so
// nobody needs a lock.

#include "Cache/DiskCache.h"

#include "Cache/PendingFile.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

using namespace llvm;

namespace attn::cache {

namespace fs = sys::fs;

static constexpr StringLiteral extension = ".attn-code";
static constexpr size_t digestLength = 2 * LLVM_BLAKE3_OUT_LEN;

static std::string digest(StringRef first, StringRef second) {
  BLAKE3 hasher;
  hasher.update(first);
  hasher.update(second);
  return toHex(hasher.final(), /*LowerCase=*/true);
}

static uint64_t getMaxBytes() {
  constexpr uint32_t defaultMegabytes = 128;
  uint32_t megabytes = 0;
  if (!to_integer(std::getenv("ATTN_CACHE_MB"), megabytes, 10))
    megabytes = defaultMegabytes;
  return uint64_t{megabytes} << 20;
}

static std::string findFolder() {
  // A setuid program must not run code that its caller's settings point at.
  if (getuid() != geteuid() || getgid() != getegid())
    return "";
  if (StringRef chosen = std::getenv("ATTN_CACHE_DIR"); !chosen.empty())
    return chosen.str();
  SmallString<128> path;
  if (!sys::path::cache_directory(path) || !sys::path::is_absolute(path))
    return "";
  return (path + "/attn").str();
}

/// Entries are code that will run, so nobody else may be able to write them.
static bool isPrivate(const fs::file_status &status) {
  return status.getUser() == geteuid() &&
         !(status.permissions() & (fs::group_write | fs::others_write));
}

static bool isPrivateFolder(StringRef folder) {
  fs::file_status status;
  return !fs::status(folder, status) && isPrivate(status);
}

DiskEntry::DiskEntry(StringRef key) : maxBytes(getMaxBytes()) {
  if (maxBytes == 0 || getBuildId().empty())
    return;
  folder = findFolder();
  name = digest(getBuildId(), key) + extension.str();
}

std::optional<std::string> DiskEntry::read() const {
  if (folder.empty() || !isPrivateFolder(folder))
    return std::nullopt;
  int file = open((folder + "/" + name).c_str(),
                  O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  if (file < 0)
    return std::nullopt;
  llvm::scope_exit closer([&] { close(file); });
  fs::file_status status;
  if (fs::status(file, status) || !fs::is_regular_file(status) ||
      !isPrivate(status) || status.getSize() > maxBytes)
    return std::nullopt;

  SmallString<0> bytes;
  if (errorToBool(fs::readNativeFileToEOF(file, bytes)))
    return std::nullopt;
  StringRef contents = bytes.substr(digestLength);
  if (bytes.substr(0, digestLength) != digest(name, contents))
    return std::nullopt;
  futimens(file, nullptr); // It is now the most recently used.
  return contents.str();
}

/// Touches only entries, and the halves of them that killed processes left.
static void prune(StringRef folder, uint64_t maxBytes) {
  std::vector<std::tuple<sys::TimePoint<>, uint64_t, std::string>> files;
  std::error_code error;
  for (fs::directory_iterator file(folder, error, /*FollowSymlinks=*/false),
       end;
       !error && file != end; file.increment(error))
    if (sys::path::extension(file->path()) == extension)
      if (ErrorOr<fs::basic_file_status> status = file->status())
        files.emplace_back(status->getLastModificationTime(), status->getSize(),
                           file->path());
  llvm::sort(files, std::greater());
  uint64_t total = 0;
  for (const auto &[used, bytes, path] : files) {
    total += bytes;
    if (total > maxBytes)
      unlink(path.c_str());
  }
}

void DiskEntry::write(StringRef contents) const {
  if (folder.empty() || digestLength + contents.size() > maxBytes ||
      fs::create_directories(folder, /*IgnoreExisting=*/true, fs::owner_all) ||
      !isPrivateFolder(folder))
    return;
  std::error_code error;
  PendingFile file(folder + "/" + name, S_IRUSR | S_IWUSR, error);
  std::string bytes = digest(name, contents) + contents.str();
  if (!error && ::write(file.getDescriptor(), bytes.data(), bytes.size()) ==
                    std::ssize(bytes))
    error = file.commit();
  prune(folder, maxBytes);
}

} // namespace attn::cache
