#include "Runtime/MemoryLimit.h"

#include "Runtime/Fail.h"
#include "Runtime/Fork.h"

#include <algorithm>
#include <charconv>
#include <fstream>
#include <optional>
#include <sys/mman.h>
#include <unistd.h>
#include <vector>

namespace attn {
namespace {

constexpr int64_t kibibyte = 1 << 10, mebibyte = 1 << 20;
constexpr int64_t unlimited = int64_t{1} << 62;

/// The number that follows `key` at the start of a line.
template <typename Number = int64_t>
std::optional<Number> findNumber(std::string_view line, std::string_view key) {
  size_t digits = line.find_first_not_of(" \t", key.size());
  Number number = 0;
  if (!line.starts_with(key) || digits == std::string_view::npos ||
      std::from_chars(&line[digits], line.data() + line.size(), number).ec !=
          std::errc())
    return std::nullopt;
  return number;
}

std::optional<int64_t> readNumber(const std::string &path,
                                  std::string_view key = "") {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);)
    if (std::optional<int64_t> number = findNumber(line, key))
      return number;
  return std::nullopt;
}

/// The files of one version of control groups.
struct GroupFiles {
  /// What precedes the group's path in /proc/self/cgroup.
  std::string_view controller;
  const char *mount, *limit, *usage;
  /// The lines of memory.stat that count cached files, which give way.
  const char *cached[2];
};
constexpr GroupFiles groupVersions[] = {
    {"::",
     "/sys/fs/cgroup",
     "/memory.max",
     "/memory.current",
     {"active_file", "inactive_file"}},
    {":memory:",
     "/sys/fs/cgroup/memory",
     "/memory.limit_in_bytes",
     "/memory.usage_in_bytes",
     {"total_active_file", "total_inactive_file"}}};

int64_t findRoomInGroup(const std::string &folder, const GroupFiles &files) {
  int64_t room = readNumber(folder + files.limit).value_or(unlimited);
  if (room >= unlimited)
    return unlimited;
  for (const char *key : files.cached)
    room += readNumber(folder + "/memory.stat", key).value_or(0);
  return room - readNumber(folder + files.usage).value_or(0);
}

/// Any group above ours may hold the limit. A container sees only its own, at
/// the top, under a path that names the host's.
int64_t findRoomInGroups(const std::string &root) {
  int64_t room = unlimited;
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    line.erase(0, line.find(':'));
    for (const GroupFiles &files : groupVersions) {
      if (!line.starts_with(files.controller))
        continue;
      std::string mount = root + files.mount;
      std::string path = line.substr(files.controller.size()) + "/";
      for (size_t end = 0; (end = path.find('/', end)) != std::string::npos;)
        room = std::min(room,
                        findRoomInGroup(mount + path.substr(0, end++), files));
    }
  }
  return room;
}

Mutex claimsMutex;

/// The caller holds `claimsMutex`.
std::vector<const MemoryClaim *> &getClaims() {
  // It is never freed, as a tensor may outlive any static object.
  static auto *claims = new std::vector<const MemoryClaim *>;
  return *claims;
}

} // namespace

int64_t findAvailableMemory(const std::string &root) {
  auto read = [&](const char *file, const char *key, int64_t otherwise) {
    std::optional<int64_t> kibibytes = readNumber(root + file, key);
    return kibibytes ? *kibibytes * kibibyte : otherwise;
  };
  if (const char *setting = std::getenv("ATTN_MEMORY_MB"))
    if (std::optional<uint32_t> most = findNumber<uint32_t>(setting, ""))
      return *most * mebibyte - read("/proc/self/status", "VmRSS:", 0);
  return std::min(read("/proc/meminfo", "MemAvailable:", unlimited) +
                      read("/proc/meminfo", "SwapFree:", 0),
                  findRoomInGroups(root));
}

void requireMemory(int64_t bytes) {
  // Asking reads several files, so each answer serves for some more requests.
  constexpr int64_t firstAllowance = 16 * mebibyte, most = 256 * mebibyte;
  thread_local int64_t allowance = firstAllowance;
  if (bytes <= allowance) {
    allowance -= bytes;
    return;
  }

  int64_t room = findAvailableMemory(), claimed = 0;
  {
    std::scoped_lock lock(claimsMutex);
    for (const MemoryClaim *claim : getClaims())
      claimed += claim->bytes;
    // Most of that has been written as a rule, but finding out takes time.
    if (bytes > room - claimed) {
      claimed = 0;
      for (const MemoryClaim *claim : getClaims())
        claimed += claim->countUnwrittenBytes();
    }
  }
  room = std::max<int64_t>(room - claimed, 0);
  if (bytes > room)
    fail("out of memory: {} MiB more are needed, and {} MiB are left",
         (bytes - 1) / mebibyte + 1, room / mebibyte);
  allowance = std::min((room - bytes) / 16, most);
}

MemoryClaim::MemoryClaim(const void *start, int64_t bytes)
    : start(start), bytes(bytes) {
  requireMemory(bytes);
  if (bytes < leastRemembered)
    return;
  std::scoped_lock lock(claimsMutex);
  getClaims().push_back(this);
}

MemoryClaim::~MemoryClaim() {
  if (bytes < leastRemembered)
    return;
  std::scoped_lock lock(claimsMutex);
  std::erase(getClaims(), this);
}

int64_t MemoryClaim::countUnwrittenBytes() const {
  int64_t page = sysconf(_SC_PAGESIZE);
  const char *first = static_cast<const char *>(start) -
                      reinterpret_cast<uintptr_t>(start) % page;
  std::vector<unsigned char> pages(bytes / page);
  mincore(const_cast<char *>(first), pages.size() * page, pages.data());
  return page * std::ranges::count_if(
                    pages, [](unsigned char flags) { return !(flags & 1); });
}

} // namespace attn
