#include "Runtime/Binding/Binding.h"

#include "Runtime/Binding/SizeSolver.h"
#include "Runtime/Fail.h"
#include "Runtime/GPU/DeviceMemory.h"
#include "Runtime/Tensor/Layout.h"

#include <algorithm>

namespace attn {
namespace {

using Parameter = Signature::Parameter;

/// `kind` is "input" or "result".
void place(Arguments arguments, const std::vector<Parameter> &parameters,
           std::string_view kind, const Tensor **slots) {
  auto listing = [&] {
    return fmt::format("the {}s are {}", kind,
                       fmt::join(getNames(parameters), ", "));
  };
  for (size_t i = 0; i < arguments.size(); ++i) {
    std::string_view name = arguments[i].name;
    size_t slot = i;
    if (!name.empty())
      slot = std::ranges::find(parameters, name, &Parameter::name) -
             parameters.begin();
    if (slot >= parameters.size() && name.empty())
      fail("{} {}s were given, but {}", arguments.size(), kind, listing());
    if (slot >= parameters.size())
      fail("there is no {} named '{}'; {}", kind, name, listing());
    if (slots[slot])
      fail("the {} {} was given twice", kind, parameters[slot].name);
    slots[slot] = &arguments[i].tensor;
  }
}

void checkInputType(const Parameter &input, DType type) {
  auto require = [&](bool isAccepted, std::string_view accepted) {
    if (!isAccepted)
      fail("{} must be {} but is {}", input.name, accepted, toString(type));
  };
  bool isIndex = type == DType::I32 || type == DType::I64;
  if (!input.type)
    require(isFloatingPoint(type), "a float (f32, bf16, f16 or f64)");
  else if (input.type == DType::I32 || input.type == DType::I64)
    require(isIndex, "an integer (i32 or i64)");
  else if (input.type == DType::I8 || input.type == DType::U8)
    require(isIndex || type == input.type, toString(*input.type));
  else // f64 is what C++ and Python literals are.
    require(type == input.type ||
                (input.type == DType::F32 && type == DType::F64),
            toString(*input.type));
}

DType getResultType(const Signature &signature, const Parameter &result,
                    const std::vector<DType> &types) {
  if (result.updates || result.like)
    return types[result.updates ? *result.updates : *result.like];
  DType real = signature.getRealType([&](size_t i) { return types[i]; });
  if (result.type)
    return result.isReal ? real : *result.type;
  for (size_t i = 0; i < signature.inputs.size(); ++i) {
    const Parameter &input = signature.inputs[i];
    if (real == DType::F64 ? input.isFloatTensor() : !input.type)
      return types[i] == DType::F64 ? real : types[i];
  }
  return DType::F32;
}

void checkWritable(const Signature &signature, const TensorList &tensors,
                   size_t position) {
  size_t inputCount = signature.inputs.size();
  const Parameter &result = signature.results[position - inputCount];
  const Tensor &tensor = *tensors[position];
  if (!tensor.isWritable())
    fail("the result {} is a view of const data", result.name);
  for (size_t other = 0; other < position; ++other) {
    bool isUpdated = result.updates == other;
    if ((isUpdated && isSameView(tensor, *tensors[other])) ||
        !overlap(tensor, *tensors[other]))
      continue;
    if (other >= inputCount)
      fail("the results {} and {} share memory",
           signature.results[other - inputCount].name, result.name);
    fail("the result {} shares memory with the input {}{}", result.name,
         signature.inputs[other].name,
         isUpdated ? "; to update in place, pass exactly the same view" : "");
  }
}

} // namespace

void orderArguments(const Signature &signature, Arguments inputs,
                    Arguments results, TensorList &tensors) {
  size_t inputCount = signature.inputs.size();
  tensors.assign(inputCount + signature.results.size(), nullptr);
  place(inputs, signature.inputs, "input", tensors.data());
  place(results, signature.results, "result", tensors.data() + inputCount);
  for (size_t i = 0; i < inputCount; ++i)
    if (!tensors[i])
      fail("the input {} is missing; the inputs are {}",
           signature.inputs[i].name,
           fmt::join(getNames(signature.inputs), ", "));
}

std::vector<std::string> getNames(const std::vector<Parameter> &parameters) {
  std::vector<std::string> names(parameters.size());
  std::ranges::transform(parameters, names.begin(), &Parameter::name);
  return names;
}

std::vector<DType> completeTypes(const Signature &signature,
                                 std::vector<DType> types) {
  for (size_t i = 0; i < signature.inputs.size(); ++i)
    checkInputType(signature.inputs[i], types[i]);
  for (const Parameter &result : signature.results)
    types.push_back(getResultType(signature, result, types));
  return types;
}

Binding::Binding(const Signature &signature, const TensorList &tensors) {
  size_t inputCount = signature.inputs.size();
  std::vector<DType> types(inputCount);
  for (size_t i = 0; i < inputCount; ++i)
    types[i] = tensors[i]->type();
  types = completeTypes(signature, std::move(types));
  SizeSolver solver(signature, std::span(tensors).first(inputCount));
  solver.verify();

  for (const std::string &symbol : signature.sizes)
    sizes.push_back(solver.getValue(symbol));
  std::vector<int64_t> leading = solver.getLeadingShape();
  sizes.insert(sizes.end(), leading.begin(), leading.end());
  specialization.leadingRank = std::ssize(leading);
  for (const std::string &symbol : signature.featureSizes)
    specialization.sizes.emplace(symbol, solver.getValue(symbol));

  descriptions.reserve(tensors.size());
  views.reserve(tensors.size());
  for (size_t i = 0; i < inputCount; ++i)
    addTensor(tensors[i]->type(), solver.getShape(signature.inputs[i]),
              tensors[i]);
  for (const Parameter &result : signature.results) {
    DType type = types[views.size()];
    const Tensor *given = tensors[views.size()];
    const Tensor *like = result.like ? tensors[*result.like] : nullptr;
    if (given) {
      if (given->type() != type)
        fail("the result {} must be {} but is {}", result.name, toString(type),
             toString(given->type()));
      solver.checkShape(result, given->shape());
      if (like && !std::ranges::equal(given->shape(), like->shape()))
        fail("the result {} must have the shape of {}, {}, but has shape {}",
             result.name, signature.inputs[*result.like].name, like->shape(),
             given->shape());
      if (overlapsItself(*given))
        fail("the result {} overlaps itself: it has shape {} and strides {}",
             result.name, given->shape(), given->strides());
    }
    addTensor(type, solver.getShape(result), given, like);
  }
}

void Binding::addTensor(DType type, std::vector<int64_t> fullShape,
                        const Tensor *given, const Tensor *like) {
  bool isEmpty =
      like ? like->elementCount() == 0 : rowMajorBytes(type, fullShape) == 0;
  size_t rank = fullShape.size();
  Description description{given != nullptr, type, {}, {}};
  if (given) {
    description.shape.assign(given->shape().begin(), given->shape().end());
    description.strides.assign(given->strides().begin(),
                               given->strides().end());
  } else {
    description.shape = fullShape;
    if (like)
      description.shape.assign(like->shape().begin(), like->shape().end());
    description.strides.resize(rank);
    setRowMajorStrides(description.shape, description.strides.data());
  }

  attn_view &view = views.emplace_back();
  std::ranges::copy(fullShape, view.shape);
  for (size_t axis = 0; axis < rank; ++axis)
    view.strides[axis] =
        description.shape[axis] > 1 ? description.strides[axis] : 0;
  // Code sums a result along the axes whose stride is 0.
  for (size_t axis = 0; like && isEmpty && axis < rank; ++axis)
    view.strides[axis] = 1;
  // A stride that is never used must not ask for other code.
  if (rank > 0 && (fullShape.back() == 1 || isEmpty))
    view.strides[rank - 1] = 1;
  specialization.tensors.push_back(
      {type, rank == 0 || view.strides[rank - 1] == 1});
  descriptions.push_back(std::move(description));
}

bool Binding::fits(const TensorList &tensors) const {
  auto describes = [](const Description &description, const Tensor *tensor) {
    if (!tensor)
      return !description.isGiven;
    return description.isGiven && description.type == tensor->type() &&
           std::ranges::equal(description.shape, tensor->shape()) &&
           std::ranges::equal(description.strides, tensor->strides());
  };
  return std::ranges::equal(descriptions, tensors, describes);
}

Tensor Binding::allocate(size_t position, const GPU *gpu) const {
  const Description &description = descriptions[position];
  return gpu ? gpu->allocate(description.type, description.shape)
             : Tensor::empty(description.type, description.shape);
}

attn_call Binding::attach(const Signature &signature,
                          const TensorList &tensors) {
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (i >= signature.inputs.size() && descriptions[i].isGiven)
      checkWritable(signature, tensors, i);
    views[i].data = tensors[i]->data();
    alignas(64) static std::byte nothing[ATTN_EMPTY_BYTES];
    if (tensors[i]->elementCount() == 0)
      views[i].data = nothing;
  }
  attn_call call = {};
  call.sizes = sizes.data();
  call.tensors = views.data();
  return call;
}

} // namespace attn
