// The syntax of each op in a graph.

#include "Graph/Builder.h"
#include "Graph/Parser.h"

using namespace mlir;

namespace attn::graph {
namespace {

using Delimiter = AsmParser::Delimiter;

/// Parses what follows the keyword of one op, and builds it.
class OpParser {
public:
  OpParser(OpAsmParser &parser, const Scope &scope, OpBuilder &builder,
           Location loc, size_t resultCount)
      : parser(parser), scope(scope), builder(builder), ops(builder, loc),
        loc(loc), resultCount(resultCount) {}

  LogicalResult parse(StringRef keyword);

private:
  LogicalResult einsum() {
    if (parsePattern() || parseInputs() || parseOptionalSizes())
      return failure();
    return ops.einsum(pattern, inputs, sizes);
  }

  LogicalResult rearrange() {
    if (parseInput() || parseOptionalSizes())
      return failure();
    return ops.rearrange(pattern, input, sizes);
  }

  LogicalResult map() {
    std::optional<Formula> body;
    if (parsePattern() || parseExpression(body, pattern) ||
        parseOptionalSizes())
      return failure();
    return ops.map(pattern, *body, sizes);
  }

  LogicalResult mask() {
    std::optional<Formula> predicate, fill;
    if (parseInput() || parser.parseKeyword("where") ||
        parseExpression(predicate, pattern) ||
        (accept("fill") && parseExpression(fill, pattern)))
      return failure();
    return ops.mask(pattern, input, *predicate, fill);
  }

  LogicalResult dropout() {
    std::optional<Formula> rate, seed;
    std::optional<int64_t> stream;
    if (parseInput() || parser.parseKeyword("rate") ||
        parseExpression(rate, "") || parser.parseKeyword("seed") ||
        parseExpression(seed, "") || (accept("shared") && parseLetters()) ||
        (accept("stream") && parser.parseInteger(stream.emplace())))
      return failure();
    return ops.dropout(pattern, input, *rate, *seed, axes, stream);
  }

  LogicalResult update() {
    std::optional<Formula> target, predicate;
    if (parsePattern() || parseExpression(target, pattern) ||
        parser.parseEqual() || parseValue(parser, scope, input) ||
        (accept("where") && parseExpression(predicate, pattern)))
      return failure();
    return ops.update(pattern, *target, input, predicate);
  }

  LogicalResult scatter() {
    Shape shape;
    std::vector<Formula> position;
    auto parseExtent = [&] {
      return parseSize(parser, shape.emplace_back(), &scope.sizes);
    };
    if (parseInput() || parser.parseKeyword("into") ||
        parser.parseCommaSeparatedList(Delimiter::Square, parseExtent) ||
        parser.parseKeyword("at") ||
        parseSubscripts(parser, scope, pattern, position))
      return failure();
    return ops.scatter(pattern, input, shape, position);
  }

  LogicalResult stopGradient() {
    if (parseValue(parser, scope, input))
      return failure();
    return ops.stopGradient(input);
  }

  LogicalResult softmax() {
    SmallVector<GraphBuilder::SoftmaxInput> scores;
    do {
      axes.clear();
      if (parseInput() || (accept("over") && parseLetters()))
        return failure();
      scores.push_back({pattern, input, axes});
    } while (succeeded(parser.parseOptionalComma()));
    bool hasTotal = resultCount == scores.size() + 3;
    return ops.softmax(scores, hasTotal ? 3 : resultCount > scores.size());
  }

  LogicalResult reduce() {
    if (parseReduction() || parseInput() || parseAxes("over"))
      return failure();
    return ops.reduce(kind, pattern, input, axes);
  }

  LogicalResult scan() {
    if (parseReduction() || parseInput() || parseAxes("over"))
      return failure();
    bool reverse = accept("reverse");
    bool exclusive = accept("exclusive");
    reverse = reverse || accept("reverse");
    Value segments;
    if (accept("segments") && parseValue(parser, scope, segments))
      return failure();
    return ops.scan(kind, pattern, input, axes, reverse, exclusive, segments);
  }

  LogicalResult slice() {
    std::optional<SizeExpr> start, stop;
    if (parseInput() || parseAxes("along") ||
        parseOptionalSize("from", start) || parseOptionalSize("to", stop))
      return failure();
    return ops.slice(pattern, input, axes, start.value_or(0), stop);
  }

  LogicalResult pad() {
    std::optional<SizeExpr> before, after;
    if (parseInput() || parseAxes("along") ||
        parseOptionalSize("before", before) ||
        parseOptionalSize("after", after))
      return failure();
    std::optional<Formula> fill = 0;
    if (accept("excluded"))
      fill.reset();
    else if (accept("fill") && parseExpression(fill, ""))
      return failure();
    if (fill && fill->getKind() != Formula::Kind::Literal)
      return emitError(fill->getLocOr(loc))
             << "the fill of a pad must be a literal";
    return ops.pad(pattern, input, axes, before.value_or(0), after.value_or(0),
                   fill ? std::optional(fill->getContents().number)
                        : std::nullopt);
  }

  LogicalResult concat() {
    if (parsePattern() || parseInputs() || parseAxes("along"))
      return failure();
    return ops.concat(pattern, inputs, axes);
  }

  LogicalResult call() {
    StringAttr name;
    if (parseGraphName(parser, name))
      return failure();
    auto *dialect = parser.getContext()->getLoadedDialect<GraphDialect>();
    FailureOr<Callee> callee = dialect->declaredGraphs.lookup(loc, name);
    if (failed(callee))
      return failure();

    auto parseArgument = [&]() -> ParseResult {
      std::optional<Formula> argument;
      if (parseExpression(argument, ""))
        return failure();
      if (argument->getKind() == Formula::Kind::Tensor) {
        inputs.push_back(argument->getTensor());
        return success();
      }
      // A scalar expression becomes a map with no axes, named after the input.
      Location named = argument->getLocOr(loc);
      Type wanted;
      if (size_t i = inputs.size(); i < callee->inputTypes.size()) {
        named = withNames(named, {cast<StringAttr>(callee->inputNames[i])});
        wanted = cast<TensorType>(callee->inputTypes[i]).getComputeType();
      }
      GraphBuilder::Result scalar =
          GraphBuilder(builder, named).map("", *argument, {}, wanted);
      inputs.push_back(scalar.value_or(Value()));
      return LogicalResult(scalar);
    };
    if (parser.parseCommaSeparatedList(Delimiter::Paren, parseArgument))
      return failure();
    return ops.call(*callee, inputs);
  }

  bool accept(StringRef keyword) {
    return succeeded(parser.parseOptionalKeyword(keyword));
  }
  ParseResult parsePattern() {
    if (failed(parser.parseOptionalString(&pattern)))
      return parser.emitError(parser.getCurrentLocation())
             << "expected a pattern that names the axes, such as \"btd\"";
    return success();
  }
  /// A pattern and one operand.
  ParseResult parseInput() {
    return failure(parsePattern() || parseValue(parser, scope, input));
  }
  ParseResult parseInputs() {
    return parser.parseCommaSeparatedList(
        [&] { return parseValue(parser, scope, inputs.emplace_back()); });
  }
  ParseResult parseLetters() {
    return failure(
        expectStart(parser, '"', "letters of axes in quotes, such as \"t\"") ||
        parser.parseString(&axes));
  }
  ParseResult parseAxes(StringRef keyword) {
    return failure(parser.parseKeyword(keyword) || parseLetters());
  }
  ParseResult parseOptionalSize(StringRef keyword,
                                std::optional<SizeExpr> &size) {
    return failure(accept(keyword) &&
                   parseSize(parser, size.emplace(), &scope.sizes));
  }
  ParseResult parseExpression(std::optional<Formula> &expression,
                              StringRef indices) {
    expression = parseAtom(parser, scope, indices);
    return success(expression.has_value());
  }
  ParseResult parseOptionalSizes() {
    return failure(accept("sizes") &&
                   parseNamedSizes(parser, sizes, &scope.sizes));
  }
  ParseResult parseReduction() {
    SMLoc where = parser.getCurrentLocation();
    StringRef word;
    if (failed(parser.parseOptionalKeyword(&word)) ||
        (word != "sum" && word != "max"))
      return parser.emitError(where)
             << "expected 'sum' or 'max'" << suggest(word, {});
    kind = word == "max" ? Reduction::Max : Reduction::Sum;
    return success();
  }

  OpAsmParser &parser;
  const Scope &scope;
  OpBuilder &builder;
  GraphBuilder ops;
  Location loc;
  size_t resultCount;

  // The parts that most ops have.
  std::string pattern, axes;
  Value input;
  SmallVector<Value> inputs;
  Reduction kind = {};
  NamedSizes sizes;
};

} // namespace

LogicalResult OpParser::parse(StringRef keyword) {
  static const std::map<std::string, LogicalResult (OpParser::*)(), std::less<>>
      parsers = {{"attn.einsum", &OpParser::einsum},
                 {"attn.rearrange", &OpParser::rearrange},
                 {"attn.map", &OpParser::map},
                 {"attn.mask", &OpParser::mask},
                 {"attn.dropout", &OpParser::dropout},
                 {"attn.update", &OpParser::update},
                 {"attn.scatter", &OpParser::scatter},
                 {"attn.stop_gradient", &OpParser::stopGradient},
                 {"attn.softmax", &OpParser::softmax},
                 {"attn.reduce", &OpParser::reduce},
                 {"attn.scan", &OpParser::scan},
                 {"attn.slice", &OpParser::slice},
                 {"attn.pad", &OpParser::pad},
                 {"attn.concat", &OpParser::concat},
                 {"attn.call", &OpParser::call}};
  if (auto found = parsers.find(keyword); found != parsers.end())
    return (this->*found->second)();
  StringRef mnemonic = keyword;
  mnemonic.consume_front("attn.");
  return emitError(loc) << "unknown op '" << keyword << "'"
                        << suggest("attn." + mnemonic.str(),
                                   llvm::to_vector(
                                       llvm::make_first_range(parsers)));
}

FailureOr<ValueRange> parseOp(OpAsmParser &parser, const Scope &scope,
                              OpBuilder &builder, ArrayRef<StringRef> names) {
  Location loc = parser.getEncodedSourceLoc(parser.getCurrentLocation());
  StringRef keyword;
  if (failed(parser.parseOptionalKeyword(&keyword)))
    return emitError(loc) << "expected an op, such as attn.map";
  if (failed(
          OpParser(parser, scope, builder, withNames(loc, names), names.size())
              .parse(keyword)))
    return failure();
  ValueRange results = builder.getBlock()->back().getResults();
  if (results.size() != names.size())
    return emitError(loc) << "this " << keyword << " has "
                          << countOf(results.size(), "result", "results")
                          << ", not " << names.size();
  return results;
}

} // namespace attn::graph
