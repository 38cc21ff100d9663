#ifndef ATTN_RUNTIME_EXECUTABLE_H
#define ATTN_RUNTIME_EXECUTABLE_H

#include "attn/abi.h"

#include <memory>
#include <string>
#include <vector>

namespace attn {

/// A graph compiled for one specialization.
struct Executable {
  attn_workspace_bytes workspaceBytes = nullptr;
  attn_entry entry = nullptr;
  /// What to say when check i + 1 fails.
  std::vector<std::string> checkMessages;
  /// Keeps the machine code loaded.
  std::shared_ptr<void> code;
  /// For a GPU: the module, and its entries as `attn_device` numbers them.
  std::string ptx = {};
  std::vector<std::string> kernelNames = {};
  /// Whether it was compiled earlier, into the cache or an object file.
  bool wasStored = false;

  /// On a GPU the status word comes first in the caller's workspace, so that
  /// calls with workspaces of their own share nothing.
  int64_t getStatusBytes() const {
    return checkMessages.empty() ? 0 : ATTN_GPU_WORKSPACE_ALIGNMENT;
  }
  /// Negative if it overflows.
  int64_t getDeviceWorkspaceBytes(const attn_call &call) const {
    int64_t bytes = workspaceBytes(&call);
    return bytes < 0 ? bytes : getStatusBytes() + bytes;
  }
};

} // namespace attn

#endif // ATTN_RUNTIME_EXECUTABLE_H
