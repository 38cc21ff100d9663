#include "Cache/DiskCache.h"

#include "mlir/IR/MLIRContext.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/TargetParser/Host.h"

#include <link.h>
#include <span>

namespace attn::cache {

using Segment = ElfW(Phdr);
using Note = ElfW(Nhdr);

static std::string readBuildId(const dl_phdr_info &file) {
  for (const Segment &segment : std::span(file.dlpi_phdr, file.dlpi_phnum)) {
    if (segment.p_type != PT_NOTE)
      continue;
    uint64_t alignment = std::max<uint64_t>(segment.p_align, 4);
    const auto *notes =
        reinterpret_cast<const char *>(file.dlpi_addr + segment.p_vaddr);
    for (uint64_t at = 0; at + sizeof(Note) <= segment.p_memsz;) {
      const auto &note = *reinterpret_cast<const Note *>(notes + at);
      uint64_t value =
          llvm::alignTo(at + sizeof(Note) + note.n_namesz, alignment);
      if (note.n_type == NT_GNU_BUILD_ID)
        return {notes + value, note.n_descsz};
      at = llvm::alignTo(value + note.n_descsz, alignment);
    }
  }
  return "";
}

/// That of the program or the library that holds `function`. It is read from
/// memory, as an upgrade may have replaced the file.
template <typename Function>
static std::string findBuildId(Function *function) {
  struct Search {
    uintptr_t address;
    std::string id;
  } search{reinterpret_cast<uintptr_t>(function), ""};
  dl_iterate_phdr(
      [](dl_phdr_info *file, size_t, void *data) {
        auto &[address, id] = *static_cast<Search *>(data);
        for (const Segment &part : std::span(file->dlpi_phdr, file->dlpi_phnum))
          if (address - file->dlpi_addr - part.p_vaddr < part.p_memsz)
            id = readBuildId(*file);
        return static_cast<int>(!id.empty());
      },
      &search);
  return search.id;
}

const std::string &getBuildId() {
  static const std::string own = findBuildId(readBuildId);
  static const std::string all =
      own.empty() ? own
                  : own + findBuildId(llvm::sys::getProcessTriple) +
                        findBuildId(mlir::registerMLIRContextCLOptions) +
                        LLVM_VERSION_STRING;
  return all;
}

} // namespace attn::cache
