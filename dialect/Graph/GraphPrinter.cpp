// Prints a graph and the ops in it as a user would write them.

#include "Graph/GraphOps.h"
#include "Graph/Printer.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace attn::graph {
namespace {

class GraphPrinter {
public:
  explicit GraphPrinter(OpAsmPrinter &printer)
      : printer(printer), os(printer.getStream()) {}

  void printSignature(GraphOp graph);
  void printBody(Block &block);

private:
  void define(Value value);
  void printValues(ValueRange values) {
    llvm::interleaveComma(values, os, [&](Value value) { os << names[value]; });
  }
  /// Starts an op, or a part of a softmax.
  void printInputs(StringRef pattern, ValueRange values) {
    labels = pattern;
    os << " \"" << pattern << "\" ";
    printValues(values);
  }
  ExpressionPrinter expressions() { return {os, labels, names}; }
  void printAxes(StringRef keyword, ArrayRef<int64_t> axes);
  void printSizes(const NamedSizes &sizes);
  void printClause(StringRef keyword, Region &region);
  void printOp(Operation *any);

  OpAsmPrinter &printer;
  raw_ostream &os;
  /// Of the op at hand.
  StringRef labels;
  DenseMap<Value, std::string> names;
  /// The names in use, each with the last suffix that was added to it.
  llvm::StringMap<unsigned> suffixes;
};

} // namespace

/// Keeps the user's name unless another value has it, as after inlining.
void GraphPrinter::define(Value value) {
  // A name that starts with a digit can have nothing but digits.
  std::string wanted = nameOf(value);
  if (llvm::isDigit(wanted[1]) &&
      !llvm::all_of(wanted.substr(1), llvm::isDigit))
    wanted.insert(1, "_");
  std::string name = wanted;
  std::string stem = llvm::isDigit(wanted[1]) ? "%" : wanted;
  while (!suffixes.try_emplace(name, 0).second)
    name = stem + "_" + std::to_string(++suffixes[wanted]);
  names[value] = name;
}

void GraphPrinter::printAxes(StringRef keyword, ArrayRef<int64_t> axes) {
  if (axes.empty())
    return;
  os << ' ' << keyword << " \"";
  for (int64_t axis : axes)
    os << labels[axis];
  os << '"';
}

void GraphPrinter::printSizes(const NamedSizes &sizes) {
  if (sizes.empty())
    return;
  os << " sizes (";
  llvm::interleaveComma(sizes, os, [&](const auto &entry) {
    os << entry.first << " = " << entry.second.str();
  });
  os << ')';
}

void GraphPrinter::printClause(StringRef keyword, Region &region) {
  if (region.empty())
    return;
  os << ' ' << keyword << ' ';
  expressions().printRegion(region, /*allowBare=*/keyword == "fill");
}

/// Those that no subscript in its body gives.
static NamedSizes getWrittenSizes(MapOp op) {
  NamedSizes sizes;
  for (auto [label, index, size] : llvm::zip_equal(
           op.getLabels(), op.getBody().getArguments(), shapeOf(op)))
    if (llvm::none_of(index.getUsers(), llvm::IsaPred<ExtractOp>))
      sizes.emplace(std::string{label}, size);
  return sizes;
}

/// Prints what follows the name of an op.
void GraphPrinter::printOp(Operation *any) {
  auto printAlong = [&](auto op) {
    printInputs(op.getLabels(), op->getOperands());
    printAxes("along", int64_t(op.getAxis()));
  };
  llvm::TypeSwitch<Operation *>(any)
      .Case<EinsumOp, RearrangeOp>([&](auto op) {
        printInputs(op.getPattern(), op->getOperands());
        printSizes(getNamedSizes(op.getSizes()));
      })
      .Case([&](MapOp op) {
        printInputs(op.getLabels(), {});
        expressions().printRegion(op.getBody());
        printSizes(getWrittenSizes(op));
      })
      .Case([&](MaskOp op) {
        printInputs(op.getLabels(), op.getInput());
        printClause("where", op.getPredicate());
        printClause("fill", op.getFill());
      })
      .Case([&](DropoutOp op) {
        printInputs(op.getLabels(), op.getInput());
        // These two expressions have no indices.
        labels = "";
        printClause("rate", op.getRate());
        printClause("seed", op.getSeed());
        labels = op.getLabels();
        printAxes("shared", op.getSharedAxes());
        if (op.getStream())
          os << " stream " << *op.getStream();
      })
      .Case([&](UpdateOp op) {
        printInputs(op.getLabels(), {});
        expressions().printRead(op.getTarget(), getYielded(op.getPosition()));
        os << " = " << names[op.getSource()];
        printClause("where", op.getPredicate());
      })
      .Case([&](ScatterOp op) {
        printInputs(op.getLabels(), op.getSource());
        os << " into " << spellShape(shapeOf(op)) << " at ";
        expressions().printSubscripts(getYielded(op.getPosition()));
      })
      .Case([&](SoftmaxOp op) {
        for (auto [i, input] : llvm::enumerate(op.getInputs())) {
          os << (i ? "," : "");
          printInputs(op.getLabels(i), input);
          printAxes("over", op.getAxes(i));
        }
      })
      .Case([&](ReduceOp op) {
        os << ' ' << stringifyReduction(op.getKind());
        printInputs(op.getLabels(), op.getInput());
        printAxes("over", op.getAxes());
      })
      .Case([&](ScanOp op) {
        os << ' ' << stringifyReduction(op.getKind());
        printInputs(op.getLabels(), op.getInput());
        printAxes("over", int64_t(op.getAxis()));
        os << (op.getReverse() ? " reverse" : "")
           << (op.getExclusive() ? " exclusive" : "");
        if (op.getSegments())
          os << " segments " << names[op.getSegments()];
      })
      .Case([&](SliceOp op) {
        printAlong(op);
        os << " from " << op.getStart().str() << " to " << op.getStop().str();
      })
      .Case([&](PadOp op) {
        printAlong(op);
        os << " before " << op.getBefore().str() << " after "
           << op.getAfter().str();
        TypedAttr fill = op.getFillAttr();
        if (!fill)
          os << " excluded";
        else if (fill != Builder(op).getZeroAttr(fill.getType()))
          os << " fill " << spellLiteral(fill);
      })
      .Case<ConcatOp>(printAlong)
      .Case([&](CallOp op) {
        printer << ' ' << op.getCalleeAttr() << '(';
        printValues(op.getInputs());
        os << ')';
      })
      .Case<StopGradientOp, ReturnOp>([&](Operation *op) {
        os << ' ';
        printValues(op->getOperands());
      });
}

void GraphPrinter::printSignature(GraphOp graph) {
  os << '(';
  llvm::interleaveComma(graph.getInputs(), os, [&](BlockArgument input) {
    define(input);
    os << names[input] << ": "
       << spellElementType(typeOf(input).getElementType());
    for (auto [axis, size] : llvm::enumerate(shapeOf(input)))
      os << (axis ? "," : "[") << size.str()
         << (graph.mayBroadcast(input.getArgNumber(), axis) ? "|1" : "");
    os << (shapeOf(input).empty() ? "" : "]");
  });
  os << ") -> (";
  llvm::interleaveComma(llvm::seq(graph.getOutputs().size()), os,
                        [&](size_t i) {
                          os << graph.getResultName(i);
                          if (Value input = graph.getLikeInput(i))
                            os << ": like " << names[input];
                          else if (Type declared = graph.getDeclaredType(i))
                            os << ": " << spellElementType(declared);
                        });
  os << ')';
}

void GraphPrinter::printBody(Block &block) {
  os << " {";
  printer.increaseIndent();
  for (Operation &op : block) {
    printer.printNewline();
    for (Value result : op.getResults())
      define(result);
    printValues(op.getResults());
    os << (op.getNumResults() ? " = " : "") << op.getName();
    printOp(&op);
    printer.printOptionalAttrDict(op.getDiscardableAttrDictionary().getValue());
  }
  printer.decreaseIndent();
  printer.printNewline();
  os << '}';
}

void GraphOp::print(OpAsmPrinter &printer) {
  printer << ' ';
  printer.printSymbolName(getSymName());
  GraphPrinter graph(printer);
  graph.printSignature(*this);
  printer.printOptionalAttrDictWithKeyword(
      (*this)->getDiscardableAttrDictionary().getValue());
  graph.printBody(getBlock());
}

} // namespace attn::graph
