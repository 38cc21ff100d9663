#ifndef ATTN_AOT_PLAN_H
#define ATTN_AOT_PLAN_H

#include "Compiler/Spec.h"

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
  KernelPlan(std::string name, const Spec &spec, const Promises &promises);

  /// That of the C function.
  std::string name;
  const Spec &spec;
  /// The spec's, with each promised size as a feature so that calls check it.
  Signature signature;
  /// The kinds of call to compile for, each before those that ask less.
  std::vector<Specialization> variants;
  /// The one for aligned tensors with many rows.
  Specialization usual;

  std::string getSymbol() const { return name + "_attn_code"; }
};

} // namespace attn::aot

#endif // ATTN_AOT_PLAN_H
