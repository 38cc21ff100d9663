// Compiling ahead of time: a plan for each kernel, an object file and a header.

#ifndef ATTN_AOT_AOT_H
#define ATTN_AOT_AOT_H

#include "Compiler/Spec.h"

#include "llvm/Support/CodeGen.h"

namespace attn::aot {

/// What the calls of a kernel will have in common.
struct Promises {
  DType floatType = DType::F32;
  /// Inputs of another type than `floatType` or the declared one.
  std::map<std::string, DType> types;
  SizeValues sizes;
  /// Tensors whose innermost stride may be anything.
  std::set<std::string> strided;
  int64_t leadingRank = 1;
  /// An architecture, or empty for the CPU.
  std::string gpu;
  /// Scalar inputs that will be in the GPU's memory.
  std::set<std::string> gpuScalars;

  /// Throws if one is about something that `signature` lacks.
  void checkNames(const Signature &signature) const;
};

/// One kernel of an object file.
struct KernelPlan {
  /// Throws unless the promises fix all that code depends on.
  KernelPlan(std::string name, Spec &spec, const Promises &promises);

  /// That of the C function.
  std::string name;
  Spec &spec;
  /// The spec's, with each promised size as a feature so that calls check it.
  Signature signature;
  std::vector<SizeExpr> rowCounts;
  /// The kinds of call to compile for, each before those that ask less.
  std::vector<Specialization> variants;
  /// The one for aligned tensors with many rows.
  Specialization usual;

  std::string getSymbol() const { return name + "_attn_code"; }
};

/// How every header starts.
inline constexpr std::string_view headerMark = "/* Written by attn-compile. */";

/// The C and C++ functions that call the plans' code. Throws if a plan's name
/// cannot be that of a function.
std::string writeHeader(llvm::ArrayRef<KernelPlan> plans);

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

#endif // ATTN_AOT_AOT_H
