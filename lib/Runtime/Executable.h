#ifndef ATTN_RUNTIME_EXECUTABLE_H
#define ATTN_RUNTIME_EXECUTABLE_H

#include "attn/abi.h"

#include <memory>
#include <string>
#include <vector>

namespace attn {

/// A run of an entry function's launches, which are numbered from zero.
struct Launches {
  int64_t begin = 0, end = 0;
};

/// A graph compiled for one specialization.
struct Executable {
  /// Negative on overflow. On a GPU, the call's `workers` are multiprocessors.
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
  /// For the CPU: from the first to the last that writes a result which updates
  /// an input.
  Launches updates = {};
};

} // namespace attn

#endif // ATTN_RUNTIME_EXECUTABLE_H
