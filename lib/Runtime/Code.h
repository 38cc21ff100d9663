// A kernel as attn-compile leaves it in an object file.

#ifndef ATTN_RUNTIME_CODE_H
#define ATTN_RUNTIME_CODE_H

#include "Runtime/Archive.h"
#include "attn/c.h"

/// Each field is 8 bytes.
struct attn_code { // NOLINT(readability-identifier-naming)
  /// The `archiveVersion` of the compiler.
  int64_t version;
  /// An archive of the Signature, the row counts and the list of variants.
  const char *description;
  int64_t descriptionBytes;
  /// For each variant.
  const struct Functions {
    attn_workspace_bytes workspaceBytes;
    attn_entry entry;
  } *functions;
  /// Null until it is first loaded.
  attn_kernel *kernel;
};

namespace attn {

/// Code for one processor and one kind of call. A call takes the first variant
/// that suits it.
struct CodeVariant {
  Specialization facts;
  /// An LLVM processor name, and its features in LLVM's words.
  std::string cpu;
  std::vector<std::string> cpuFeatures;
  Executable executable;

  void transfer(Archive &archive) {
    archive(facts, cpu, cpuFeatures, executable);
  }
};

} // namespace attn

#endif // ATTN_RUNTIME_CODE_H
