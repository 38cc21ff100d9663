#ifndef ATTN_JIT_LOADER_H
#define ATTN_JIT_LOADER_H

#include "Runtime/Executable.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace attn::jit {

/// Links an object file into this process and finds the entry points of the
/// graph called `name`. The object may call the C library and `hostFunctions`.
llvm::Expected<Executable> load(std::unique_ptr<llvm::MemoryBuffer> object,
                                llvm::StringRef name,
                                const llvm::StringMap<void *> &hostFunctions);

} // namespace attn::jit

#endif // ATTN_JIT_LOADER_H
