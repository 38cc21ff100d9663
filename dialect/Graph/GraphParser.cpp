// The syntax of a graph.
//
// No type is written after the signature, and MLIR resolves an operand only
// with its type. So the graph parses its own body, with its own table of names,
// and builds each op as soon as it has read it.

#include "Graph/GraphOps.h"
#include "Graph/Parser.h"

using namespace mlir;

namespace attn::graph {
namespace {

/// An input or a result, as the signature writes it.
struct Port {
  SMLoc loc;
  StringRef name;
  Type elementType;
  std::optional<Shape> shape;
  int32_t broadcastAxes = 0;
};

class GraphParser {
public:
  GraphParser(OpAsmParser &parser, Block &block)
      : parser(parser), block(block), builder(parser.getContext()) {
    builder.setInsertionPointToEnd(&block);
  }

  ParseResult parseSignature();
  ParseResult parseBody();
  void describe(GraphOp::Properties &properties);

private:
  ParseResult parseInput();
  ParseResult parseResult();
  ParseResult declareInputs();
  ParseResult parseName(StringRef &name);
  ParseResult define(Location loc, StringRef name, Value value);
  ParseResult parseStatement();
  ParseResult parseReturn(Location loc);

  OpAsmParser &parser;
  Block &block;
  OpBuilder builder;
  SmallVector<Port> inputs, results;
  NamedSizes derived;
  Scope scope;
};

} // namespace

/// Drops the sigil.
ParseResult GraphParser::parseName(StringRef &name) {
  OpAsmParser::UnresolvedOperand operand;
  if (parseValueName(parser, operand))
    return failure();
  name = operand.name.drop_front();
  return success();
}

ParseResult GraphParser::define(Location loc, StringRef name, Value value) {
  auto [entry, isNew] = scope.values.try_emplace("%" + name.str(), value);
  if (isNew)
    return success();
  InFlightDiagnostic error = emitError(loc)
                             << "%" << name << " is defined twice";
  error.attachNote(entry->second.getLoc()) << "it is first defined here";
  return error;
}

ParseResult GraphParser::parseInput() {
  Port &input = inputs.emplace_back();
  input.loc = parser.getCurrentLocation();
  return failure(parseName(input.name) || parser.parseColon() ||
                 parseElementType(parser, input.elementType) ||
                 parseOptionalShape(parser, input.shape, &input.broadcastAxes));
}

ParseResult GraphParser::parseResult() {
  Port &result = results.emplace_back();
  result.loc = parser.getCurrentLocation();
  if (failed(parser.parseOptionalKeyword(&result.name)))
    return parser.emitError(result.loc)
           << "expected the name of a result, such as 'out'";
  if (failed(parser.parseOptionalColon()))
    return success();
  if (failed(parser.parseOptionalKeyword("like")))
    return failure(parseElementType(parser, result.elementType) ||
                   parseOptionalShape(parser, result.shape));

  StringRef name;
  if (parseName(name))
    return failure();
  const Port *input = llvm::find_if(
      inputs, [&](const Port &port) { return port.name == name; });
  if (input == inputs.end())
    return parser.emitError(result.loc) << "there is no input %" << name;
  result.elementType = builder.getType<LikeType>(input - inputs.begin());
  return success();
}

ParseResult GraphParser::declareInputs() {
  for (const Port &input : inputs) {
    Location loc = parser.getEncodedSourceLoc(input.loc);
    Shape shape = substitute(input.shape.value_or(Shape()), derived);
    for (const SizeExpr &size : shape)
      for (const std::string &symbol : size.symbols())
        scope.sizes.emplace(symbol, SizeExpr::symbol(symbol));
    Type type = getTensorType(loc, input.elementType, shape);
    if (!type || define(loc, input.name,
                        block.addArgument(type, withNames(loc, input.name))))
      return failure();
  }
  return success();
}

ParseResult GraphParser::parseSignature() {
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Paren,
                                     [&] { return parseInput(); }) ||
      parser.parseArrow() || parser.parseLParen() ||
      parser.parseCommaSeparatedList([&] { return parseResult(); }) ||
      parser.parseRParen())
    return failure();
  SMLoc loc = parser.getCurrentLocation();
  if ((succeeded(parser.parseOptionalKeyword("sizes")) &&
       parseNamedSizes(parser, derived)) ||
      declareInputs())
    return failure();
  // Now, since calls of this graph are parsed before it is verified.
  if (failed(
          checkSignatureLimits(parser.getEncodedSourceLoc(parser.getNameLoc()),
                               block.getArgumentTypes(), results.size())))
    return failure();

  for (const auto &[name, size] : derived) {
    for (const std::string &symbol : size.symbols()) {
      if (derived.contains(symbol))
        return parser.emitError(loc)
               << "the size " << symbol << " is used before it is defined";
      if (!scope.sizes.contains(symbol))
        return parser.emitError(loc)
               << "no input determines the size " << symbol;
    }
  }
  scope.sizes.insert(derived.begin(), derived.end());
  return success();
}

ParseResult GraphParser::parseStatement() {
  Location loc = parser.getEncodedSourceLoc(parser.getCurrentLocation());
  if (*parser.getCurrentLocation().getPointer() != '%') {
    StringRef word;
    (void)parser.parseOptionalKeyword(&word);
    return emitError(loc) << "expected '%name = ' and an op, or 'attn.return'"
                          << suggest(word, {});
  }
  SmallVector<StringRef> names;
  if (parser.parseCommaSeparatedList(
          [&] { return parseName(names.emplace_back()); }) ||
      parser.parseEqual())
    return failure();
  FailureOr<ValueRange> values = parseOp(parser, scope, builder, names);
  NamedAttrList attributes;
  if (failed(values) || parser.parseOptionalAttrDict(attributes))
    return failure();
  block.back().setDiscardableAttrs(attributes);
  for (auto [name, value] : llvm::zip_equal(names, *values))
    if (define(loc, name, value))
      return failure();
  return success();
}

ParseResult GraphParser::parseReturn(Location loc) {
  SmallVector<Value> values;
  if (parser.parseCommaSeparatedList(
          [&] { return parseValue(parser, scope, values.emplace_back()); }))
    return failure();
  // graph (C6)
  if (values.size() != results.size())
    return emitError(loc) << "the signature has "
                          << countOf(results.size(), "result", "results")
                          << " but the graph returns " << values.size();
  for (auto [result, value] : llvm::zip_equal(results, values))
    if (result.shape &&
        substitute(*result.shape, derived) != shapeOf(value).vec())
      return emitError(loc)
             << "'" << result.name << "' is declared as "
             << spellShape(*result.shape) << " but " << nameOf(value) << " is "
             << spellShape(shapeOf(value));
  ReturnOp::create(builder, loc, values);
  return success();
}

ParseResult GraphParser::parseBody() {
  if (refuseForeignSymbols(parser) || parser.parseLBrace())
    return failure();
  while (true) {
    SMLoc loc = parser.getCurrentLocation();
    if (succeeded(parser.parseOptionalKeyword("attn.return")))
      return failure(parseReturn(parser.getEncodedSourceLoc(loc)) ||
                     parser.parseRBrace());
    if (parseStatement())
      return failure();
  }
}

void GraphParser::describe(GraphOp::Properties &properties) {
  auto getNames = [&](ArrayRef<Port> ports) {
    return builder.getStrArrayAttr(
        llvm::map_to_vector(ports, [](auto &port) { return port.name; }));
  };
  properties.input_names = getNames(inputs);
  properties.result_names = getNames(results);
  properties.broadcast_axes = builder.getDenseI32ArrayAttr(llvm::map_to_vector(
      inputs, [](auto &input) { return input.broadcastAxes; }));
  properties.declared_types = builder.getTypeArrayAttr(
      llvm::map_to_vector(results, [&](auto &result) -> Type {
        return result.elementType ? result.elementType : builder.getNoneType();
      }));
}

ParseResult GraphOp::parse(OpAsmParser &parser, OperationState &state) {
  auto &properties = state.getOrAddProperties<Properties>();
  Block &block = state.addRegion()->emplaceBlock();
  GraphParser graph(parser, block);
  if (refuseForeignSymbols(parser) ||
      parseGraphName(parser, properties.sym_name) || graph.parseSignature() ||
      parser.parseOptionalAttrDictWithKeyword(state.attributes) ||
      graph.parseBody())
    return failure();
  graph.describe(properties);

  parser.getContext()->getLoadedDialect<GraphDialect>()->declaredGraphs.declare(
      state.location,
      {properties.sym_name, properties.input_names, properties.broadcast_axes,
       llvm::to_vector(block.getArgumentTypes()),
       llvm::to_vector(block.back().getOperandTypes())});
  return success();
}

} // namespace attn::graph
