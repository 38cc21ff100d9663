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
  void printInputs(StringRef pattern, ValueRange values) {
    os << " \"" << pattern << "\" ";
    printValues(values);
  }
  void printAxes(StringRef keyword, StringRef labels, ArrayRef<int64_t> axes);
  /// The pattern, the operands and the one axis of `op`.
  template <typename OpT>
  void printAlong(OpT op) {
    printInputs(op.getLabels(), op->getOperands());
    printAxes("along", op.getLabels(), int64_t(op.getAxis()));
  }
  void printSizes(const NamedSizes &sizes);
  void printClause(StringRef keyword, Region &region, StringRef labels);

  void print(MapOp op);
  void print(MaskOp op);
  void print(DropoutOp op);
  void print(UpdateOp op);
  void print(ScatterOp op);
  void print(StopGradientOp op) { os << ' ' << names[op.getInput()]; }
  void print(SoftmaxOp op);
  void print(ReduceOp op);
  void print(ScanOp op);
  void print(SliceOp op);
  void print(PadOp op);
  void print(ConcatOp op) { printAlong(op); }
  void print(CallOp op);
  void print(ReturnOp op);

  OpAsmPrinter &printer;
  raw_ostream &os;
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

void GraphPrinter::printAxes(StringRef keyword, StringRef labels,
                             ArrayRef<int64_t> axes) {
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

void GraphPrinter::printClause(StringRef keyword, Region &region,
                               StringRef labels) {
  if (region.empty())
    return;
  os << ' ' << keyword << ' ';
  ExpressionPrinter{os, labels, names}.printRegion(region, keyword == "fill");
}

void GraphPrinter::print(MapOp op) {
  printInputs(op.getLabels(), {});
  ExpressionPrinter{os, op.getLabels(), names}.printRegion(op.getBody());
  NamedSizes sizes;
  for (auto [label, index, size] : llvm::zip_equal(
           op.getLabels(), op.getBody().getArguments(), shapeOf(op)))
    if (llvm::none_of(index.getUsers(), llvm::IsaPred<ExtractOp>))
      sizes.emplace(std::string{label}, size);
  printSizes(sizes);
}

void GraphPrinter::print(MaskOp op) {
  printInputs(op.getLabels(), op.getInput());
  printClause("where", op.getPredicate(), op.getLabels());
  printClause("fill", op.getFill(), op.getLabels());
}

void GraphPrinter::print(DropoutOp op) {
  printInputs(op.getLabels(), op.getInput());
  printClause("rate", op.getRate(), "");
  printClause("seed", op.getSeed(), "");
  printAxes("shared", op.getLabels(), op.getSharedAxes());
  if (op.getStream())
    os << " stream " << *op.getStream();
}

void GraphPrinter::print(UpdateOp op) {
  printInputs(op.getLabels(), {});
  ExpressionPrinter{os, op.getLabels(), names}.printRead(
      op.getTarget(), getYielded(op.getPosition()));
  os << " = " << names[op.getSource()];
  printClause("where", op.getPredicate(), op.getLabels());
}

void GraphPrinter::print(ScatterOp op) {
  printInputs(op.getLabels(), op.getSource());
  os << " into " << spellShape(shapeOf(op)) << " at ";
  ExpressionPrinter{os, op.getLabels(), names}.printSubscripts(
      getYielded(op.getPosition()));
}

void GraphPrinter::print(SoftmaxOp op) {
  for (auto [i, input] : llvm::enumerate(op.getInputs())) {
    os << (i ? "," : "");
    printInputs(op.getLabels(i), input);
    printAxes("over", op.getLabels(i), op.getAxes(i));
  }
}

void GraphPrinter::print(ReduceOp op) {
  os << ' ' << stringifyReduction(op.getKind());
  printInputs(op.getLabels(), op.getInput());
  printAxes("over", op.getLabels(), op.getAxes());
}

void GraphPrinter::print(ScanOp op) {
  os << ' ' << stringifyReduction(op.getKind());
  printInputs(op.getLabels(), op.getInput());
  printAxes("over", op.getLabels(), int64_t(op.getAxis()));
  os << (op.getReverse() ? " reverse" : "")
     << (op.getExclusive() ? " exclusive" : "");
  if (op.getSegments())
    os << " segments " << names[op.getSegments()];
}

void GraphPrinter::print(SliceOp op) {
  printAlong(op);
  os << " from " << op.getStart().str() << " to " << op.getStop().str();
}

void GraphPrinter::print(PadOp op) {
  printAlong(op);
  os << " before " << op.getBefore().str() << " after " << op.getAfter().str();
  if (op.excludes())
    os << " excluded";
  else if (op.getFillAttr() !=
           Builder(op).getZeroAttr(op.getFillAttr().getType()))
    os << " fill " << spellLiteral(op.getFillAttr());
}

void GraphPrinter::print(CallOp op) {
  os << ' ';
  printer.printSymbolName(op.getCallee());
  os << '(';
  printValues(op.getInputs());
  os << ')';
}

void GraphPrinter::print(ReturnOp op) {
  os << ' ';
  printValues(op.getValues());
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
    llvm::TypeSwitch<Operation *>(&op)
        .Case<EinsumOp, RearrangeOp>([&](auto indexed) {
          printInputs(indexed.getPattern(), indexed->getOperands());
          printSizes(getNamedSizes(indexed.getSizes()));
        })
        .Case<MapOp, MaskOp, DropoutOp, UpdateOp, ScatterOp, StopGradientOp,
              SoftmaxOp, ReduceOp, ScanOp, SliceOp, PadOp, ConcatOp, CallOp,
              ReturnOp>([&](auto known) { print(known); });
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
