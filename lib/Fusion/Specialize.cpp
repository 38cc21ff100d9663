#include "Fusion/Passes.h"

using namespace mlir;

namespace attn::fusion {

#define GEN_PASS_DEF_SPECIALIZE
#include "Fusion/Passes.h.inc"

static constexpr StringLiteral attributeName = "specialization";
/// In the order of DType.
static constexpr StringLiteral typeNames[] = {"f32", "bf16", "f16", "f64", "i1",
                                              "i8",  "u8",   "i32", "i64"};

static std::optional<DType> parseType(StringRef name) {
  const StringLiteral *found = llvm::find(typeNames, name);
  if (found == std::end(typeNames))
    return std::nullopt;
  return static_cast<DType>(found - typeNames);
}

/// Contiguous tensors whose floats are all `floatType`, and no constant sizes.
static Specialization getPlainSpecialization(const Signature &signature,
                                             DType floatType = DType::F32) {
  Specialization facts;
  DType real = signature.getRealType([&](size_t) { return floatType; });
  for (const auto *list : {&signature.inputs, &signature.results})
    for (const Signature::Parameter &tensor : *list)
      facts.tensors.push_back({tensor.getType(floatType, real), true});
  return facts;
}

static void record(graph::GraphOp graph, const RecordedFacts &all) {
  const Specialization &facts = all.facts;
  Builder b(graph);
  auto dictionary = [&](const SizeValues &values) {
    NamedAttrList list;
    for (const auto &[name, value] : values)
      list.append(name, b.getI64IntegerAttr(value));
    return b.getDictionaryAttr(list);
  };
  SmallVector<StringRef> types;
  SmallVector<bool> contiguous, aligned, onHost;
  for (const Specialization::Storage &tensor : facts.tensors) {
    types.push_back(typeNames[static_cast<size_t>(tensor.type)]);
    contiguous.push_back(tensor.contiguous);
    aligned.push_back(tensor.aligned);
    onHost.push_back(tensor.onHost);
  }
  NamedAttrList recorded(b.getDictionaryAttr(
      {{"types", b.getStrArrayAttr(types)},
       {"contiguous", b.getDenseBoolArrayAttr(contiguous)},
       {"sizes", dictionary(facts.sizes)},
       {"few_rows", b.getI64IntegerAttr(all.fewRows)},
       {"leading_rank", b.getI64IntegerAttr(facts.leadingRank)}}));
  for (auto [name, flags] :
       {std::pair("aligned", &aligned), {"on_host", &onHost}})
    if (llvm::is_contained(*flags, true))
      recorded.append(name, b.getDenseBoolArrayAttr(*flags));
  if (all.isForGPU)
    recorded.append("gpu", b.getUnitAttr());
  graph->setDiscardableAttr(attributeName, b.getDictionaryAttr(recorded));
}

std::optional<RecordedFacts> getRecordedFacts(graph::GraphOp graph) {
  auto recorded = graph->getAttrOfType<DictionaryAttr>(attributeName);
  if (!recorded)
    return std::nullopt;
  auto types = recorded.getAs<ArrayAttr>("types");
  auto contiguous = recorded.getAs<DenseBoolArrayAttr>("contiguous");
  auto rank = recorded.getAs<IntegerAttr>("leading_rank");
  size_t count = graph.getInputs().size() + graph.getOutputs().size();
  if (!types || !contiguous || !rank || types.size() != count ||
      contiguous.asArrayRef().size() != count)
    return std::nullopt;

  Specialization facts;
  facts.leadingRank = rank.getInt();
  for (auto [name, isContiguous] : llvm::zip(types, contiguous.asArrayRef())) {
    auto text = dyn_cast<StringAttr>(name);
    std::optional<DType> type = text ? parseType(text) : std::nullopt;
    if (!type)
      return std::nullopt;
    facts.tensors.push_back({*type, isContiguous});
  }
  using Storage = Specialization::Storage;
  for (auto [name, member] :
       {std::pair("aligned", &Storage::aligned), {"on_host", &Storage::onHost}})
    if (auto flags = recorded.getAs<DenseBoolArrayAttr>(name))
      for (auto [storage, flag] : llvm::zip(facts.tensors, flags.asArrayRef()))
        storage.*member = flag;
  if (auto sizes = recorded.getAs<DictionaryAttr>("sizes"))
    for (NamedAttribute entry : sizes)
      if (auto value = dyn_cast<IntegerAttr>(entry.getValue()))
        facts.sizes[entry.getName().str()] = value.getInt();
  auto fewRows = recorded.getAs<IntegerAttr>("few_rows");
  return RecordedFacts{facts, fewRows ? fewRows.getInt() : 0,
                       recorded.contains("gpu")};
}

namespace {

struct SpecializePass : impl::SpecializeBase<SpecializePass> {
  using Base::Base;

  LogicalResult specialize(graph::GraphOp graph) {
    std::optional<DType> type = parseType(floatType);
    if (!type || *type > DType::F64)
      return graph.emitError("unknown float type '") << floatType << "'";
    if (leadingRank < 0 || rows < 0)
      return graph.emitError("leading-rank and rows must not be negative");
    Signature signature = graph::getSignature(graph);
    Specialization facts = getPlainSpecialization(signature, *type);
    facts.leadingRank = leadingRank;
    for (auto [storage, tensor] :
         llvm::zip(facts.tensors, llvm::concat<Signature::Parameter>(
                                      signature.inputs, signature.results))) {
      storage.contiguous = !llvm::is_contained(strided, tensor.name);
      storage.aligned = gpu && storage.contiguous && !tensor.axes.empty() &&
                        !llvm::is_contained(unaligned, tensor.name);
    }
    for (auto [storage, input] : llvm::zip(facts.tensors, signature.inputs))
      storage.onHost = gpu && input.axes.empty();
    for (StringRef text : sizes) {
      auto [name, number] = text.split('=');
      uint32_t size = 0;
      if (number.getAsInteger(10, size))
        return graph.emitError("expected NAME=NUMBER, not '") << text << "'";
      if (!facts.sizes.emplace(name, size).second)
        return graph.emitError("the size ") << name << " is given twice";
    }
    record(graph, {facts, rows > 0 ? classifyRows(rows) : 0, gpu});
    return success();
  }

  void runOnOperation() override {
    graph::GraphOp entry = graph::getEntry(getOperation());
    if (entry && failed(specialize(entry)))
      signalPassFailure();
  }
};

} // namespace
} // namespace attn::fusion
