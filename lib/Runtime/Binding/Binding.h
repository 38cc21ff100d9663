#ifndef ATTN_RUNTIME_BINDING_BINDING_H
#define ATTN_RUNTIME_BINDING_BINDING_H

#include "Runtime/Signature.h"
#include "attn/Tensor.h"

namespace attn {

struct GPU;

/// A call's inputs and then its results, in the signature's order. A result is
/// null until someone supplies it.
using TensorList = std::vector<const Tensor *>;

/// Fills `tensors` with pointers into the arguments, matched by position or by
/// name. Throws if one is unknown or repeated, or if an input is missing.
void orderArguments(const Signature &signature, Arguments inputs,
                    Arguments results, TensorList &tensors);

std::vector<std::string>
getNames(const std::vector<Signature::Parameter> &parameters);

/// Adds the types of the results to those of the inputs. Throws if the
/// signature does not accept one.
std::vector<DType> completeTypes(const Signature &signature,
                                 std::vector<DType> types);

/// All that follows from the types, shapes and strides of a call's tensors. It
/// holds none of their memory, and serves every call whose tensors are alike.
class Binding {
public:
  /// Throws unless the tensors fit the signature.
  Binding(const Signature &signature, const TensorList &tensors);

  /// Whether these tensors, for the same signature, would give this binding.
  bool fits(const TensorList &tensors) const;

  /// Makes the result that belongs at `position` of a TensorList, on the host
  /// or on `gpu`.
  Tensor allocate(size_t position, const GPU *gpu = nullptr) const;

  /// Points the binding at the tensors, now all present, and returns a call
  /// with `sizes` and `tensors` set. Throws if a result may not be written.
  attn_call attach(const Signature &signature, const TensorList &tensors);

  const Specialization &getSpecialization() const { return specialization; }

  /// How the caller described a tensor, or how a result will be allocated.
  struct Description {
    bool isGiven;
    DType type;
    std::vector<int64_t> shape, strides;
  };
  const Description &describe(size_t position) const {
    return descriptions[position];
  }

private:
  void addTensor(DType type, std::vector<int64_t> fullShape,
                 const Tensor *given, const Tensor *like = nullptr);

  std::vector<Description> descriptions;
  std::vector<attn_view> views;
  std::vector<int64_t> sizes;
  Specialization specialization;
};

} // namespace attn

#endif // ATTN_RUNTIME_BINDING_BINDING_H
