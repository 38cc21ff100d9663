#ifndef ATTN_AOT_OBJECT_H
#define ATTN_AOT_OBJECT_H

#include "AOT/Plan.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/CodeGen.h"

namespace attn::aot {

/// The processors to compile for by default, best first. `architecture` is
/// "x86_64", "aarch64" or a synonym, or empty for this machine's.
std::vector<std::string> getDefaultProcessors(const std::string &architecture,
                                              bool isForGPU);

/// An object file, or its assembly, that defines each plan's `attn_code`. It
/// has every variant for every processor. Throws on failure, and leaves the
/// compiler's `warnings`.
std::string writeObject(llvm::ArrayRef<KernelPlan> plans,
                        llvm::ArrayRef<std::string> processors,
                        llvm::CodeGenFileType fileType, std::string &warnings);

/// The PTX of the plan's usual variant.
std::string writePTX(const KernelPlan &plan, std::string &warnings);

} // namespace attn::aot

#endif // ATTN_AOT_OBJECT_H
