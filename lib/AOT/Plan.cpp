#include "AOT/AOT.h"

#include "Runtime/Binding/Binding.h"
#include "Runtime/Fail.h"
#include "Runtime/GPU/Architecture.h"
#include "attn/Kernel.h"

#include "llvm/ADT/STLExtras.h"

namespace attn::aot {

using Parameter = Signature::Parameter;

static auto getTensors(const Signature &signature) {
  return llvm::concat<const Parameter>(signature.inputs, signature.results);
}

void Promises::checkNames(const Signature &signature) const {
  auto check = [&](const auto &names, const std::vector<std::string> &known,
                   std::string_view kind) {
    for (const std::string &name : names)
      if (!llvm::is_contained(known, name))
        fail("there is no {0} named '{1}'; the {0}s are {2}", kind, name,
             fmt::join(known, ", "));
  };
  std::vector<std::string> tensors, scalars, symbols = signature.sizes;
  for (const Parameter &tensor : getTensors(signature))
    tensors.push_back(tensor.name);
  for (const Parameter &input : signature.inputs)
    if (input.axes.empty())
      scalars.push_back(input.name);
  std::erase(symbols, SizeExpr::leading);
  check(llvm::make_first_range(types), getNames(signature.inputs), "input");
  check(llvm::make_first_range(sizes), symbols, "size");
  check(strided, tensors, "tensor");
  check(gpuScalars, scalars, "scalar input");
}

static Specialization getCommonFacts(const Signature &signature,
                                     const Promises &promises) {
  std::vector<DType> types;
  auto typeOfInput = [&](size_t number, DType real = DType::F32) {
    const Parameter &input = signature.inputs[number];
    auto chosen = promises.types.find(input.name);
    return chosen == promises.types.end()
               ? input.getInputType(promises.floatType, real)
               : chosen->second;
  };
  DType real = signature.getRealType(typeOfInput);
  for (size_t i = 0; i < signature.inputs.size(); ++i)
    types.push_back(typeOfInput(i, real));
  types = completeTypes(signature, std::move(types));

  Specialization facts;
  facts.sizes = promises.sizes;
  facts.gpu = promises.gpu;
  if (llvm::is_contained(signature.sizes, SizeExpr::leading))
    facts.leadingRank = promises.leadingRank;
  for (auto [i, tensor] : llvm::enumerate(getTensors(signature))) {
    bool isScalar =
        tensor.axes.empty() ||
        (facts.leadingRank == 0 &&
         tensor.axes.back().size == SizeExpr::symbol(SizeExpr::leading));
    facts.tensors.push_back(
        {.type = types[i],
         .contiguous = isScalar || !promises.strided.contains(tensor.name),
         .onHost = !facts.gpu.empty() && isScalar &&
                   i < signature.inputs.size() &&
                   !promises.gpuScalars.contains(tensor.name)});
  }
  return facts;
}

/// Takes as aligned the tensors that will be if they are row-major.
static Specialization assumeAligned(const Signature &signature,
                                    Specialization facts) {
  constexpr int64_t alignment = 16;
  for (auto [storage, tensor] :
       llvm::zip_equal(facts.tensors, getTensors(signature))) {
    std::optional<int64_t> length =
        tensor.axes.empty() ? std::nullopt
                            : tensor.axes.back().size.evaluate(facts.sizes);
    storage.aligned = !facts.gpu.empty() && storage.contiguous && length &&
                      *length * bytesPerElement(storage.type) % alignment == 0;
  }
  return facts;
}

/// The classes of `rowCounts` that small and large sizes give, those
/// of decoding first. The last has many rows everywhere, and serves any call.
static std::vector<SizeValues>
findRowClasses(llvm::ArrayRef<SizeExpr> rowCounts, const SizeValues &fixed) {
  constexpr size_t maxClasses = 8;
  constexpr int64_t samples[] = {1, 2, 32}, maxTrials = 100'000;
  std::set<std::string> free;
  SizeValues many;
  for (const SizeExpr &rows : rowCounts) {
    free.merge(rows.symbols());
    many.emplace(rows.str(), 0);
  }
  std::erase_if(free, [&](auto &name) { return fixed.contains(name); });

  // Each trial's digits pick a sample for each free size.
  std::set<SizeValues> seen;
  for (int64_t trial = 0; trial < maxTrials; ++trial) {
    SizeValues values = fixed, classes;
    int64_t digits = trial;
    for (const std::string &symbol : free) {
      values[symbol] = samples[digits % std::ssize(samples)];
      digits /= std::ssize(samples);
    }
    if (digits > 0)
      break;
    for (const SizeExpr &rows : rowCounts)
      if (std::optional<int64_t> count = rows.evaluate(values))
        classes.emplace(rows.str(), classifyRows(*count));
    if (classes.size() == many.size() && classes != many)
      seen.insert(classes);
  }

  std::vector<SizeValues> found(seen.begin(), seen.end());
  std::ranges::sort(found, {}, [&](const SizeValues &classes) {
    return std::pair(llvm::count(llvm::make_second_range(classes), 0), classes);
  });
  found.resize(std::min(found.size(), maxClasses));
  found.push_back(many);
  return found;
}

KernelPlan::KernelPlan(std::string name, Spec &spec, const Promises &promises)
    : name(std::move(name)), spec(spec), signature(spec.getSignature()) {
  std::vector<std::string> missing;
  for (const std::string &symbol : signature.featureSizes)
    if (!promises.sizes.contains(symbol))
      missing.push_back(symbol);
  if (!missing.empty())
    fail("--sizes needs every feature size; add {}=<n>",
         fmt::join(missing, "=<n>,"));
  for (const std::string &symbol : llvm::make_first_range(promises.sizes))
    signature.featureSizes.insert(symbol);

  Specialization general = getCommonFacts(signature, promises);
  usual = assumeAligned(signature, general);
  bool canBeAligned = usual != general;
  Diagnostics diagnostics;
  rowCounts = spec.getRowCounts(usual, {}, diagnostics);
  for (const SizeValues &classes : findRowClasses(rowCounts, promises.sizes)) {
    usual.fewRows = general.fewRows = classes;
    variants.push_back(usual);
  }
  if (canBeAligned)
    variants.push_back(general);

  if (std::optional<Architecture> smaller = findSmallerSuccessor(promises.gpu))
    for (Specialization facts : std::vector(variants)) {
      facts.gpu = smaller->name;
      variants.push_back(std::move(facts));
    }
}

} // namespace attn::aot
