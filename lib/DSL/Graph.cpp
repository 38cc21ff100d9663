#include "attn/dsl/Graph.h"

#include "Compiler/Origins.h"
#include "DSL/Site.h"
#include "attn/Error.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"

namespace attn::dsl {

//===----------------------------------------------------------------------===//
// GraphState
//===----------------------------------------------------------------------===//

GraphState::GraphState(std::string_view name, const Origin &origin)
    : context(mlir::MLIRContext::Threading::DISABLED),
      collector(collectDiagnostics(context, noSources, diagnostics)),
      builder(&context), origin(origin) {
  context.loadDialect<graph::GraphDialect>();
  context.printOpOnDiagnostic(false);
  module = mlir::ModuleOp::create(locate(origin));
  builder.setInsertionPointToEnd(module->getBody());
  mlir::ArrayAttr none = builder.getArrayAttr({});
  op = graph::GraphOp::create(builder, locate(origin), name, none,
                              llvm::ArrayRef<int32_t>(), none, none);
  builder.createBlock(&op.getBody());
}

mlir::Location GraphState::locate(const Origin &place) {
  return mlir::FileLineColLoc::get(&context, place.file, place.line, 0);
}

void GraphState::require(llvm::LogicalResult outcome) {
  std::string text = std::exchange(diagnostics.text, "");
  if (failed(outcome))
    throw Error(llvm::StringRef(text).rtrim().str());
}

graph::Callee GraphState::findCallee(std::string_view name,
                                     const Origin &place) {
  llvm::StringRef library = graph::findLibraryOf(name);
  if (library.empty())
    place.fail("the standard library has no graph '{}'", name);
  auto imports = module->getOps<graph::ImportOp>();
  auto found = llvm::find_if(imports, [&](graph::ImportOp import) {
    return import.getLibrary() == library;
  });
  mlir::Operation *import = found == imports.end() ? nullptr : *found;
  if (!import) {
    mlir::Block parsed;
    require(mlir::parseSourceString("attn.import \"" + library.str() + '"',
                                    &parsed, mlir::ParserConfig(&context)));
    import = &parsed.front();
    import->moveBefore(op);
  }
  return graph::Callee::of(llvm::cast<graph::GraphOp>(
      mlir::SymbolTable::lookupSymbolIn(import, name)));
}

//===----------------------------------------------------------------------===//
// Graph
//===----------------------------------------------------------------------===//

Graph::Graph(std::string_view name, Location where) {
  Origin(where).checkName(name, "a graph");
  state = std::make_shared<GraphState>(name, where);
}

static void checkNewName(GraphState &state, std::string_view name,
                         const Origin &origin) {
  origin.checkName(name, "an input or a result");
  if (llvm::is_contained(state.op.getInputNames(),
                         state.builder.getStringAttr(name)) ||
      llvm::any_of(state.results,
                   [&](auto &result) { return result.name == name; }))
    origin.fail("the signature names '{}' twice", name);
}

/// `float` if there is no type.
static mlir::Type getElementType(GraphState &state, std::optional<DType> type,
                                 const Origin &origin) {
  if (type == DType::F64)
    origin.fail("a tensor cannot be declared f64, though a float input accepts "
                "it");
  return graph::getElementType(&state.context,
                               type ? toString(*type) : "float");
}

static Value addInput(const Site &site, std::string_view name,
                      std::optional<DType> type, Span<Size> shape) {
  GraphState &state = *site.graph;
  checkNewName(state, name, site.origin);
  mlir::Location loc = graph::withNames(state.locate(site.origin), {name});
  mlir::Type tensorType = graph::getTensorType(
      loc, getElementType(state, type, site.origin), getFormulas(shape));
  state.require(mlir::success(tensorType != nullptr));

  auto names = llvm::to_vector(state.op.getInputNames());
  names.push_back(state.builder.getStringAttr(name));
  state.op.setInputNamesAttr(state.builder.getArrayAttr(names));
  auto broadcasts = llvm::to_vector(state.op.getBroadcastAxes());
  broadcasts.push_back(0);
  for (auto [axis, size] : llvm::enumerate(shape))
    broadcasts.back() |= size.mayBroadcast() << axis;
  state.op.setBroadcastAxes(broadcasts);
  return site.wrap(
      mlir::Value(state.op.getBlock().addArgument(tensorType, loc)), "");
}

Value Graph::input(std::string_view name, Span<Size> shape, Location where) {
  return addInput(Site(state, where), name, std::nullopt, shape);
}

Value Graph::input(std::string_view name, DType type, Span<Size> shape,
                   Location where) {
  return addInput(Site(state, where), name, type, shape);
}

/// A verified copy of the module, in which the graph returns `results`.
static mlir::OwningOpRef<mlir::ModuleOp>
finish(GraphState &state, llvm::ArrayRef<GraphState::Result> results) {
  if (results.empty())
    state.origin.fail("the graph has no result");
  mlir::IRMapping copies;
  mlir::OwningOpRef<mlir::ModuleOp> module(
      llvm::cast<mlir::ModuleOp>(state.module.get()->clone(copies)));
  graph::GraphOp op = graph::getEntry(*module);
  auto builder = mlir::OpBuilder::atBlockEnd(&op.getBlock());
  llvm::SmallVector<llvm::StringRef> names;
  llvm::SmallVector<mlir::Type> types;
  llvm::SmallVector<mlir::Value> values;
  for (const GraphState::Result &result : results) {
    names.push_back(result.name);
    types.push_back(result.declaredType);
    values.push_back(copies.lookup(result.value));
  }
  op.setResultNamesAttr(builder.getStrArrayAttr(names));
  op.setDeclaredTypesAttr(builder.getTypeArrayAttr(types));
  graph::ReturnOp::create(builder, state.locate(results.back().origin), values);

  // Such as the operands of an op that was refused.
  for (mlir::Operation &each : llvm::make_early_inc_range(
           llvm::drop_begin(llvm::reverse(op.getBlock()))))
    if (each.use_empty())
      each.erase();
  state.require(mlir::verify(*module));
  return module;
}

void Graph::result(std::string_view name, const Value &value,
                   std::optional<DType> type, Location where) {
  checkNewName(*state, name, where);
  std::vector<GraphState::Result> results = state->results;
  results.push_back({std::string(name), Site(state, where).getTensor(value),
                     type ? getElementType(*state, type, where)
                          : state->builder.getNoneType(),
                     where});
  finish(*state, results);
  state->results = std::move(results);
}

std::string Graph::text(bool origins) const {
  mlir::OwningOpRef<mlir::ModuleOp> module = finish(*state, state->results);
  if (origins)
    recordOrigins(graph::getEntry(*module));
  std::string text;
  llvm::raw_string_ostream stream(text);
  for (mlir::Operation &op : *module->getBody()) {
    op.print(stream, mlir::OpPrintingFlags().useLocalScope().assumeVerified());
    stream << '\n';
  }
  return text;
}

Kernel Graph::compile(const Options &options) const {
  return attn::compile(text(/*origins=*/true), options,
                       "<" + state->op.getName().str() + ">");
}

} // namespace attn::dsl
