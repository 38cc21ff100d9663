#include "Inputs.h"

#include "Elements.h"
#include "NearMisses.h"
#include "RandomInputs.h"
#include "Runtime/Binding/Binding.h"
#include "Runtime/Binding/SizeSolver.h"
#include "Runtime/Fail.h"
#include "Safetensors.h"

namespace attn::run {
namespace {

using Parameter = Signature::Parameter;

Tensor parseScalar(const Parameter &input, const std::string &text,
                   DType type) {
  llvm::StringRef digits = text;
  if (type == DType::Bool) {
    if (!llvm::is_contained({"true", "false", "1", "0"}, digits))
      fail("--set: {} must be true or false, not '{}'", input.name, text);
    return digits == "true" || digits == "1";
  }
  if (!isFloatingPoint(type)) {
    int64_t value = 0;
    if (digits.getAsInteger(10, value))
      fail("--set: {} must be an integer, not '{}'", input.name, text);
    if (type == DType::I32 && llvm::isInt<32>(value))
      return static_cast<int32_t>(value);
    return value;
  }
  double value = 0;
  if (digits.getAsDouble(value))
    fail("--set: {} must be a number, not '{}'", input.name, text);
  Tensor scalar = Tensor::empty(type, {});
  storeElement(scalar, 0, value);
  return scalar;
}

std::optional<Tensor> readInput(std::vector<TensorFile> &files,
                                const Parameter &input) {
  const std::string &name = input.name;
  TensorFile *holder = nullptr;
  for (TensorFile &file : files) {
    if (!file.contains(name))
      continue;
    if (holder)
      fail("{} is in both {} and {}", name, holder->getPath(), file.getPath());
    holder = &file;
  }
  return holder ? std::optional(adapt(holder->read(name), input))
                : std::nullopt;
}

/// The input after the `earlier` ones, which determine its shape.
Tensor makeZeros(const Signature &signature, Arguments earlier) {
  std::vector<const Tensor *> given(signature.inputs.size());
  for (auto [tensor, argument] : llvm::zip(given, earlier))
    tensor = &argument.tensor;
  const Parameter &input = signature.inputs[earlier.size()];
  Tensor tensor = Tensor::empty(input.type.value_or(DType::F32),
                                SizeSolver(signature, given).getShape(input));
  for (int64_t i = 0; i < tensor.elementCount(); ++i)
    storeElement(tensor, i, 0.0);
  return tensor;
}

[[noreturn]] void reportMissing(const std::string &name,
                                const std::vector<std::string> &needed,
                                const std::vector<TensorFile> &files) {
  constexpr size_t maxListed = 20;
  std::string found =
      files.empty() ? "\ngive them with --inputs, --set or --random" : "";
  for (const TensorFile &file : files) {
    std::vector<std::string> held = file.getNames();
    if (held.size() > maxListed) {
      held.resize(maxListed);
      held.emplace_back("...");
    }
    if (held.empty())
      held.emplace_back("nothing");
    found +=
        fmt::format("\n{} holds {}", file.getPath(), fmt::join(held, ", "));
  }
  fail("the input {} is missing; the inputs are {}{}", name,
       fmt::join(needed, ", "), found);
}

/// Made-up data must not stand in for a tensor that a file has by another name.
void checkMayBeMadeUp(const std::string &name, const Kernel &kernel,
                      const std::vector<TensorFile> &files) {
  for (const TensorFile &file : files)
    refuseNearMiss(file, name, kernel);
  auto holdsInput = [&](const TensorFile &file) {
    return llvm::any_of(kernel.inputNames(), [&](const std::string &input) {
      return file.contains(input);
    });
  };
  auto holdsAnything = [](const TensorFile &file) {
    return !file.getNames().empty();
  };
  if (llvm::any_of(files, holdsAnything) && llvm::none_of(files, holdsInput))
    reportMissing(name, kernel.inputNames(), files);
}

} // namespace

Tensor adapt(Tensor tensor, const Parameter &parameter) {
  bool isScalar = parameter.axes.empty();
  bool isList =
      parameter.axes.size() == 1 &&
      parameter.axes.front().size != SizeExpr::symbol(SizeExpr::leading);
  if (tensor.rank() > 1 || tensor.elementCount() != 1 || !(isScalar || isList))
    return tensor;
  DType type = tensor.type(), declared = parameter.type.value_or(DType::F32);
  // What Python's numbers become.
  bool isLiteral = type == DType::I32 || type == DType::I64 ||
                   (type == DType::F64 && declared != DType::F32);
  bool converts = isScalar && isFloatingPoint(declared) && isLiteral;
  Tensor adapted = Tensor::empty(converts ? declared : type,
                                 std::vector<int64_t>(isList, 1));
  if (converts)
    storeElement(adapted, 0, loadElement(tensor, 0));
  else
    std::ranges::copy(getBytes(tensor), getBytes(adapted).begin());
  return adapted;
}

Kernel differentiate(const Kernel &kernel, const Request &request,
                     std::vector<std::string> &zeros) {
  Kernel ofAll = kernel.gradient({.wrt = request.wrt});
  std::vector<TensorFile> files(request.inputFiles.begin(),
                                request.inputFiles.end());
  std::vector<std::string> names = ofAll.inputNames(), floats, given;
  names.erase(names.begin(), names.begin() + std::ssize(kernel.inputNames()));
  for (llvm::StringRef name : names) {
    floats.push_back(name.split('_').second.str());
    if (request.scalars.contains(name.str()) ||
        llvm::any_of(files, [&](auto &x) { return x.contains(name.str()); }))
      given.push_back(floats.back());
    else
      for (const TensorFile &file : files)
        refuseNearMiss(file, name.str(), ofAll);
  }
  if (given.empty() && !request.randomSizes) {
    fmt::print(stderr,
               "warning: the gradients are zero, since no file holds {}\n",
               fmt::join(names, " or "));
    zeros = names;
  }
  // A gradient of zero adds nothing, so it needs no code either.
  return given.empty() || given == floats
             ? ofAll
             : kernel.gradient({request.wrt, given});
}

std::vector<Argument> gatherInputs(const Kernel &kernel, const Request &request,
                                   const std::vector<std::string> &zeros) {
  const Signature &signature = kernel.signature();
  std::vector<std::string> names = getNames(signature.inputs);
  for (const auto &[name, text] : request.scalars)
    if (!llvm::is_contained(names, name))
      fail("--set: there is no input named '{}'; the inputs are {}", name,
           fmt::join(names, ", "));

  std::vector<TensorFile> files(request.inputFiles.begin(),
                                request.inputFiles.end());
  std::vector<std::optional<Tensor>> tensors;
  for (const Parameter &input : signature.inputs)
    tensors.push_back(request.scalars.contains(input.name)
                          ? std::nullopt
                          : readInput(files, input));
  DType real = signature.getRealType([&](size_t i) {
    return tensors[i] ? tensors[i]->type() : request.floatType;
  });
  for (auto [input, tensor] : llvm::zip_equal(signature.inputs, tensors))
    if (auto scalar = request.scalars.find(input.name);
        scalar != request.scalars.end())
      tensor = parseScalar(input, scalar->second,
                           input.getInputType(request.floatType, real));

  if (request.randomSizes) {
    for (auto [name, tensor] : llvm::zip_equal(names, tensors))
      if (!tensor)
        checkMayBeMadeUp(name, kernel, files);
    for (const auto &[name, value] : *request.randomSizes)
      if (!llvm::is_contained(signature.sizes, name))
        fmt::print(stderr,
                   "warning: --random: there is no size named '{}'; the sizes "
                   "are {}\n",
                   name, fmt::join(signature.sizes, ", "));
    makeUpInputs(signature, *request.randomSizes, request.floatType, real,
                 request.seed, tensors);
  }

  std::vector<Argument> inputs;
  for (auto [name, tensor] : llvm::zip_equal(names, tensors)) {
    if (llvm::is_contained(zeros, name))
      tensor = makeZeros(signature, inputs);
    if (!tensor)
      reportMissing(name, names, files);
    inputs.emplace_back(*tensor);
  }
  return inputs;
}

} // namespace attn::run
