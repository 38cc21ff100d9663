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
  mlir::Location loc = state.locate(site.origin);
  mlir::Type tensorType = graph::getTensorType(
      loc, getElementType(state, type, site.origin), getFormulas(shape));
  state.require(mlir::success(tensorType != nullptr));

  int32_t broadcastAxes = 0;
  for (auto [axis, size] : llvm::enumerate(shape))
    broadcastAxes |= size.mayBroadcast() << axis;
  mlir::Value input = state.op.insertInput(state.op.getInputs().size(), name,
                                           tensorType, broadcastAxes, loc);
  return site.wrap(input, "");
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
finish(GraphState &state, std::vector<graph::NamedResult> results,
       const Origin &end) {
  if (results.empty())
    state.origin.fail("the graph has no result");
  mlir::IRMapping copies;
  mlir::OwningOpRef<mlir::ModuleOp> module(
      llvm::cast<mlir::ModuleOp>(state.module.get()->clone(copies)));
  graph::GraphOp op = graph::getEntry(*module);
  auto builder = mlir::OpBuilder::atBlockEnd(&op.getBlock());
  graph::ReturnOp::create(builder, state.locate(end), mlir::ValueRange());
  for (graph::NamedResult &result : results)
    result.value = copies.lookup(result.value);
  op.setResults(results);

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
  mlir::Value tensor = Site(state, where).getTensor(value);
  std::vector<graph::NamedResult> results = state->results;
  results.push_back({std::string(name),
                     type ? getElementType(*state, type, where)
                          : state->builder.getNoneType(),
                     tensor});
  finish(*state, results, where);
  state->results = std::move(results);
  state->end = where;
}

std::string Graph::text(bool origins) const {
  mlir::OwningOpRef<mlir::ModuleOp> module =
      finish(*state, state->results, state->end);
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
