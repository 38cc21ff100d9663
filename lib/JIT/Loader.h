#ifndef ATTN_JIT_LOADER_H
#define ATTN_JIT_LOADER_H

#include "JIT/Parallel.h"
#include "Runtime/Executable.h"
#include "llvm/ADT/StringMap.h"

namespace attn::jit {

/// Links object files into this process and gives `executable` the entry
/// points of the graph called `name`. They may call the C library and
/// `hostFunctions`.
llvm::Expected<Executable> load(Executable executable, const Objects &objects,
                                llvm::StringRef name,
                                const llvm::StringMap<void *> &hostFunctions);

} // namespace attn::jit

#endif // ATTN_JIT_LOADER_H
