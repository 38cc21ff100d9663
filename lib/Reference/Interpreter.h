#ifndef ATTN_REFERENCE_INTERPRETER_H
#define ATTN_REFERENCE_INTERPRETER_H

#include "Graph/GraphOps.h"
#include "Reference/Sample.h"
#include "attn/abi.h"

#include "llvm/Support/Error.h"

namespace attn::reference {

/// Runs a graph that has no calls, in naive f64 loops. This is the definition
/// of the language. The call's sizes must meet the signature's requirements.
/// Nothing is written if there is an error.
llvm::Error interpret(graph::GraphOp graph, const Signature &signature,
                      const Specialization &specialization,
                      const attn_call &call);

/// Gives a sample of each result if `interpret` would take more than `steps`,
/// each of a few nanoseconds, or more memory than there is, and else none.
llvm::Error sample(graph::GraphOp graph, const Signature &signature,
                   const Specialization &specialization, const attn_call &call,
                   double steps, std::vector<Sample> &samples);

/// Those of each result. They are from a sample if `sample` would take one, and
/// 0 if even one element costs too much.
llvm::Error measure(graph::GraphOp graph, const Signature &signature,
                    const Specialization &specialization, const attn_call &call,
                    double steps, std::vector<Magnitudes> &magnitudes);

} // namespace attn::reference

#endif // ATTN_REFERENCE_INTERPRETER_H
