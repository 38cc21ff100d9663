#ifndef ATTN_CACHE_PENDINGFILE_H
#define ATTN_CACHE_PENDINGFILE_H

#include <string>
#include <sys/types.h>
#include <system_error>

namespace attn {

/// A file that replaces its destination all at once, on `commit`, or not at
/// all. Until then it has no name, so nothing is left behind however the
/// process ends. It sets no signal handlers.
class PendingFile {
public:
  PendingFile(std::string destination, mode_t mode, std::error_code &error);
  ~PendingFile();
  PendingFile(const PendingFile &) = delete;
  PendingFile &operator=(const PendingFile &) = delete;

  int getDescriptor() const { return descriptor; }
  /// Empty, except on file systems that name every file, such as NFS. It has
  /// the destination's extension.
  const std::string &getTemporaryName() const { return temporary; }

  std::error_code commit();

private:
  std::string makeTemporaryName() const;
  std::string getLink() const;

  std::string destination, temporary;
  int descriptor = -1;
};

} // namespace attn

#endif // ATTN_CACHE_PENDINGFILE_H
