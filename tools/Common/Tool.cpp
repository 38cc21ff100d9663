#include "Common/Tool.h"

#include "Runtime/Fail.h"
#include "attn/DType.h"

#include <csignal>
#include <llvm/Config/llvm-config.h>
#include <llvm/Support/Error.h>

namespace attn::tool {

namespace cl = llvm::cl;

void resetFlags() {
  // Loading LLVM registers thousands of its own, one of them `--threads`.
  auto registered = cl::getRegisteredOptions();
  for (const auto &[name, flag] : registered)
    if (!llvm::is_contained({"h", "help", "help-hidden", "version"}, name))
      flag->removeArgument();
  cl::SetVersionPrinter([](llvm::raw_ostream &out) {
    out << "attn " ATTN_VERSION " (LLVM " LLVM_VERSION_STRING ")\n";
  });
}

cl::ValuesClass getFloatTypes() {
  return cl::values(clEnumValN(DType::F32, "f32", "single (default)"),
                    clEnumValN(DType::BF16, "bf16", "bfloat16"),
                    clEnumValN(DType::F16, "f16", "half"),
                    clEnumValN(DType::F64, "f64", "double, on the CPU"));
}

std::map<std::string, std::string>
parseAssignments(const cl::list<std::string> &flag) {
  std::map<std::string, std::string> assignments;
  for (const std::string &item : flag) {
    if (item.empty())
      continue;
    auto [name, value] = llvm::StringRef(item).split('=');
    if (name.trim().empty() || value.trim().empty())
      fail("--{} takes NAME=VALUE, not '{}'", flag.ArgStr.str(), item);
    if (!assignments.emplace(name.trim(), value.trim()).second)
      fail("--{} gives {} twice", flag.ArgStr.str(), name.trim().str());
  }
  return assignments;
}

SizeValues parseSizes(const cl::list<std::string> &flag) {
  SizeValues sizes;
  for (const auto &[name, text] : parseAssignments(flag))
    if (llvm::StringRef(text).getAsInteger(10, sizes[name]) || sizes[name] < 0)
      fail("--{}: {} must be a whole number from 0 up, not '{}'",
           flag.ArgStr.str(), name, text);
  return sizes;
}

void flushStandardOutput() {
  if (std::fflush(stdout) != 0)
    fail("cannot write to standard output: {}",
         llvm::errnoAsErrorCode().message());
}

int runMain(llvm::function_ref<void()> body) {
  // A limit on the size of files is then an error like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    body();
    flushStandardOutput();
    return 0;
  } catch (const std::bad_alloc &) {
    llvm::errs() << "error: out of memory\n";
    return 1;
  } catch (const std::exception &error) {
    // The compiler's own messages start with a location and "error:".
    llvm::StringRef message = error.what();
    std::fflush(stdout);
    llvm::errs() << (message.contains("error: ") ? "" : "error: ") << message
                 << "\n";
    return 1;
  }
}

} // namespace attn::tool
