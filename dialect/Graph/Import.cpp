// The standard library, which the build embeds from stdlib/.

#include "Graph/GraphOps.h"
#include "Graph/Parser.h"

#include "mlir/Parser/Parser.h"

using namespace mlir;

namespace attn::graph {

static constexpr std::pair<StringLiteral, StringLiteral> libraries[] = {
#include "Graph/StandardLibrary.inc"
};

StringRef findLibraryOf(StringRef graph) {
  std::string definition = ("attn.graph @" + graph + "(").str();
  for (auto [name, text] : libraries)
    if (text.contains(definition))
      return name;
  return "";
}

ParseResult ImportOp::parse(OpAsmParser &parser, OperationState &state) {
  std::string name;
  if (expectStart(parser, '"', "a name in quotes, such as \"norm\"") ||
      parser.parseString(&name))
    return failure();
  const auto *library = llvm::find_if(
      libraries, [&](const auto &entry) { return entry.first == name; });
  if (library == std::end(libraries)) {
    auto names =
        llvm::to_vector_of<std::string>(llvm::make_first_range(libraries));
    return parser.emitError(parser.getNameLoc())
           << "the standard library has no \"" << name << "\"; it has "
           << llvm::join(names, ", ");
  }
  state.getOrAddProperties<Properties>().library =
      parser.getBuilder().getStringAttr(name);

  Block &block = state.addRegion()->emplaceBlock();
  ParserConfig config(parser.getContext(), /*verifyAfterParse=*/false);
  if (failed(parseSourceString(library->second, &block, config,
                               "stdlib/" + name + ".mlir")))
    return failure();
  auto *dialect = parser.getContext()->getLoadedDialect<GraphDialect>();
  for (GraphOp graph : block.getOps<GraphOp>())
    dialect->declaredGraphs.declare(state.location, Callee::of(graph));
  return success();
}

void ImportOp::print(OpAsmPrinter &printer) {
  printer << ' ' << getLibraryAttr();
}

} // namespace attn::graph
