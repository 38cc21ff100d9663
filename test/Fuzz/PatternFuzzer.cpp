// Any pattern is refused with a message, or gives an op that verifies.
//
// The input's first line is the pattern, its second the letters of `over` or
// `along`, and the rest picks the operands' sizes.

#include "Context.h"
#include "Graph/Builder.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Verifier.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace attn;
using namespace attn::graph;

/// Axes that fit `term` if nothing is left of `choices`.
static Shape chooseShape(StringRef term, StringRef &choices) {
  Shape shape;
  bool inGroup = false;
  for (char c : term) {
    if (c == '(' || (!inGroup && llvm::isAlpha(c)))
      shape.emplace_back(1);
    inGroup = c == '(' || (inGroup && c != ')');
    if (llvm::isAlpha(c))
      shape.back() = shape.back() * SizeExpr::symbol({llvm::toUpper(c)});
  }
  if (term.contains("...") || choices.consume_front("+"))
    shape.insert(shape.begin(), SizeExpr::symbol("L"));
  for (SizeExpr &size : shape) {
    const SizeExpr others[] = {size, 0, 1, 6, size * 4, size + 1, size / 2};
    if (!choices.empty())
      size = others[uint8_t(choices.front()) % std::size(others)];
    choices = choices.substr(1);
  }
  return shape;
}

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  fuzz::Context context;
  auto [pattern, rest] = StringRef(data, size).split('\n');
  auto [letters, choices] = rest.split('\n');
  OpBuilder builder(&context.get());
  Location loc = builder.getUnknownLoc();
  OwningOpRef<ModuleOp> module = ModuleOp::create(loc);
  builder.setInsertionPointToEnd(module->getBody());
  ArrayAttr none = builder.getArrayAttr({});
  auto graph =
      GraphOp::create(builder, loc, "f", none, ArrayRef<int32_t>(), none, none);
  Block *block = builder.createBlock(&graph.getBody());
  for (StringRef term : llvm::split(pattern.split("->").first, ',')) {
    Type type =
        getTensorType(loc, builder.getF32Type(), chooseShape(term, choices));
    if (!type)
      return 0;
    block->addArgument(type, withNames(loc, {"x"}));
  }

  GraphBuilder ops(builder, withNames(loc, {"y"}));
  auto expect = [&](LogicalResult built) {
    if (failed(built))
      context.expectReport();
    else if (failed(verify(&block->back())))
      std::abort();
  };
  NamedSizes sizes;
  for (char letter : letters)
    sizes.emplace(std::string{letter}, 2);
  Value first = block->getArgument(0);
  expect(ops.einsum(pattern, block->getArguments(), sizes));
  expect(ops.rearrange(pattern, first, sizes));
  expect(ops.reduce(Reduction::Sum, pattern, first, letters));
  expect(ops.softmax({{pattern.str(), first, letters.str()}}, 0));
  expect(ops.concat(pattern, block->getArguments(), letters));
  return 0;
}
