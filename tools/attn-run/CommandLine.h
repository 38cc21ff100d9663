#ifndef ATTN_RUN_COMMANDLINE_H
#define ATTN_RUN_COMMANDLINE_H

#include "Runtime/SizeExpr.h"
#include "attn/Kernel.h"

namespace attn::run {

/// What the user asked attn-run to do.
struct Request {
  std::string spec;
  Options options;

  std::vector<std::string> inputFiles;
  /// From --set, as typed.
  std::map<std::string, std::string> scalars;
  /// Present when the missing inputs are to be made up.
  std::optional<SizeValues> randomSizes;
  DType floatType = DType::F32;
  uint64_t seed = 0;
  /// From ATTN_GUARD_PAGES.
  bool guardPages = false;

  bool grad = false;
  std::vector<std::string> wrt;

  std::optional<std::string> outputFile, expectedFile;
  bool check = false;
  double checkSteps = 0;
  std::optional<double> tolerance;
  bool explain = false;
  std::optional<double> benchSeconds;
};

/// Exits after --help, --version or a malformed flag.
Request parseCommandLine(int argc, char **argv);

} // namespace attn::run

#endif // ATTN_RUN_COMMANDLINE_H
