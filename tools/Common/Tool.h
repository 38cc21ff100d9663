// What attn's commands share.

#ifndef ATTN_TOOLS_COMMON_TOOL_H
#define ATTN_TOOLS_COMMON_TOOL_H

#include "Runtime/SizeExpr.h"

#include <llvm/Support/CommandLine.h>

namespace attn::tool {

/// Leaves only `--help` and `--version`. Call it before declaring any flag.
void resetFlags();

/// The choices of `--float`.
llvm::cl::ValuesClass getFloatTypes();

/// The items of a flag that takes `NAME=VALUE,...`.
std::map<std::string, std::string>
parseAssignments(const llvm::cl::list<std::string> &flag);
SizeValues parseSizes(const llvm::cl::list<std::string> &flag);

/// Throws if what was printed could not be written.
void flushStandardOutput();

/// The exit status of `body`, after printing what it throws.
int runMain(llvm::function_ref<void()> body);

} // namespace attn::tool

#endif // ATTN_TOOLS_COMMON_TOOL_H
