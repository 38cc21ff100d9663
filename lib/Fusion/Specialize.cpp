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
  for (const auto *list : {&signature.inputs, &signature.results})
    for (const Signature::Parameter &tensor : *list)
      facts.tensors.push_back({tensor.type.value_or(floatType), true});
  return facts;
}

static void setSpecialization(graph::GraphOp graph,
                              const Specialization &facts) {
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
       {"few_rows", dictionary(facts.fewRows)},
       {"leading_rank", b.getI64IntegerAttr(facts.leadingRank)}}));
  for (auto [name, flags] :
       {std::pair("aligned", &aligned), {"on_host", &onHost}})
    if (llvm::is_contained(*flags, true))
      recorded.append(name, b.getDenseBoolArrayAttr(*flags));
  graph->setDiscardableAttr(attributeName, b.getDictionaryAttr(recorded));
}

std::optional<Specialization> getSpecialization(graph::GraphOp graph) {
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
  for (auto [name, values] :
       {std::pair("sizes", &facts.sizes), {"few_rows", &facts.fewRows}})
    if (auto dictionary = recorded.getAs<DictionaryAttr>(name))
      for (NamedAttribute entry : dictionary)
        if (auto value = dyn_cast<IntegerAttr>(entry.getValue()))
          (*values)[entry.getName().str()] = value.getInt();
  return facts;
}

FailureOr<std::vector<SizeExpr>> findRowCounts(graph::GraphOp graph) {
  OwningOpRef<ModuleOp> scratch = ModuleOp::create(graph.getLoc());
  graph::GraphOp copy = graph.clone();
  scratch->push_back(copy);
  Specialization facts = getPlainSpecialization(graph::getSignature(graph));
  facts.leadingRank = 1;
  FailureOr<Fused> fused = fuse(copy, facts);
  if (failed(fused))
    return failure();
  return Fused(*std::move(fused)).rowCounts;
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
    if (rows > 0) {
      FailureOr<std::vector<SizeExpr>> counts = findRowCounts(graph);
      for (const SizeExpr &count : counts.value_or(std::vector<SizeExpr>()))
        facts.fewRows[count.str()] = classifyRows(rows);
    }
    setSpecialization(graph, facts);
    return success();
  }

  void getDependentDialects(DialectRegistry &registry) const override {
    createFuse()->getDependentDialects(registry);
  }

  void runOnOperation() override {
    graph::GraphOp entry = graph::getEntry(getOperation());
    if (entry && failed(specialize(entry)))
      signalPassFailure();
  }
};

} // namespace
} // namespace attn::fusion
