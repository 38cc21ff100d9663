#include "Graph/GraphOps.h"
#include "Graph/Operators.h"
#include "Graph/Printer.h"

#include "mlir/IR/Matchers.h"

#include <fmt/format.h>

using namespace mlir;

namespace attn::graph {

std::string spellLiteral(TypedAttr literal) {
  if (auto boolean = dyn_cast<BoolAttr>(literal))
    return boolean.getValue() ? "true" : "false";
  if (auto integer = dyn_cast<IntegerAttr>(literal))
    return std::to_string(integer.getInt());
  std::string text =
      fmt::format("{}", cast<FloatAttr>(literal).getValueAsDouble());
  return text.find_first_of(".en") == text.npos ? text + ".0" : text;
}

static bool isConstant(Value value) {
  return matchPattern(value, m_Constant());
}

namespace {

/// One application of an operator, which may have been stored as another.
struct Application {
  const Operator *op;
  SmallVector<Value, 3> operands;
};

struct TreePrinter : ExpressionPrinter {
  /// Adds parentheses unless `value` binds at least as tightly as `loosest`.
  void print(Value value, Precedence loosest = Precedence::If);
  void printConversion(Operation *conversion);
  void printOperand(const Application &application, size_t index,
                    Precedence loosest);
  void printApplication(const Application &application);
};

} // namespace

static Application recognize(Operation *op) {
  SmallVector<Value, 3> operands(op->getOperands());
  bool isLogic = op->getResult(0).getType().isInteger(1);
  auto as = [&](StringRef spelling, size_t without) {
    operands.erase(operands.begin() + without);
    return Application{findOperator(spelling, operands.size()), operands};
  };
  if (isLogic && isa<arith::SelectOp>(op) &&
      matchPattern(operands[2], m_Zero()))
    return as("and", 2);
  if (isLogic && isa<arith::SelectOp>(op) && matchPattern(operands[1], m_One()))
    return as("or", 1);
  if (isLogic && isa<arith::XOrIOp>(op) && matchPattern(operands[1], m_One()))
    return as("not", 1);
  if (isa<arith::SubIOp>(op) && matchPattern(operands[0], m_Zero()) &&
      !isConstant(operands[1]))
    return as("-", 0);
  return {findOperator(op), operands};
}

void TreePrinter::printConversion(Operation *conversion) {
  Value operand = conversion->getOperand(0);
  // Rounding to a narrow type widens again by itself.
  if (operand.getType().isBF16() || operand.getType().isF16())
    return print(operand);
  // Inside f64(...), only a cast keeps arithmetic in f32.
  bool staysNarrow = isa<arith::ExtFOp>(conversion) &&
                     !operand.getDefiningOp<ExtractOp>() &&
                     !isConversion(operand.getDefiningOp());
  os << spellConversion(conversion) << (staysNarrow ? "(real(" : "(");
  print(operand);
  os << (staysNarrow ? "))" : ")");
}

/// Leaves out a cast where the parser would put it back.
void TreePrinter::printOperand(const Application &application, size_t index,
                               Precedence loosest) {
  Value operand = application.operands[index];
  Type type = operand.getType();
  auto isPromotion = [](Value value) {
    return isa_and_nonnull<arith::ExtUIOp, arith::SIToFPOp, arith::UIToFPOp>(
        value.getDefiningOp());
  };
  auto anyPeer = [&](auto matches) {
    return llvm::any_of(application.operands, [&](Value peer) {
      return peer.getType() == type && matches(peer);
    });
  };

  if (isPromotion(operand) && !type.isF64() &&
      ((type.isF32() && application.op->integerOp.empty()) ||
       anyPeer(std::not_fn(isPromotion))))
    return print(operand.getDefiningOp()->getOperand(0), loosest);
  auto constant = operand.getDefiningOp<arith::ConstantOp>();
  if (constant && anyPeer(std::not_fn(isConstant)))
    os << spellLiteral(getExactValue(constant));
  else
    print(operand, loosest);
}

void TreePrinter::printApplication(const Application &application) {
  const Operator &op = *application.op;
  if (op.isInfix()) {
    printOperand(application, 0,
                 op.isComparison() ? tighter(op.precedence) : op.precedence);
    os << ' ' << op.spelling << ' ';
    printOperand(application, 1, tighter(op.precedence));
  } else if (op.isFunction()) {
    os << op.spelling << '(';
    llvm::interleaveComma(llvm::seq(op.arity), os, [&](unsigned index) {
      printOperand(application, index, Precedence::If);
    });
    os << ')';
  } else if (op.arity == 1) {
    os << op.spelling << (op.precedence == Precedence::Not ? " " : "");
    print(application.operands[0], op.precedence);
  } else {
    for (auto [index, word] :
         llvm::enumerate(std::array{"if ", " then ", " else "})) {
      os << word;
      printOperand(application, index, Precedence::If);
    }
  }
}

void TreePrinter::print(Value value, Precedence loosest) {
  Operation *op = value.getDefiningOp();
  if (!op) {
    os << labels[cast<BlockArgument>(value).getArgNumber()];
  } else if (auto read = dyn_cast<ExtractOp>(op)) {
    printRead(read.getTensor(), read.getSubscripts());
  } else if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
    std::string text = spellLiteral(getExactValue(constant));
    os << (value.getType().isF64() ? "f64(" + text + ")" : text);
  } else if (auto size = dyn_cast<SizeOp>(op)) {
    std::string text = size.getSize().str();
    bool isName = size.getSize().asSymbol() && text != SizeExpr::leading &&
                  !(text.size() == 1 && labels.contains(text));
    os << (isName ? text : "size(" + text + ")");
  } else if (isConversion(op)) {
    printConversion(op);
  } else {
    Application application = recognize(op);
    bool needsParentheses = application.op->precedence < loosest;
    os << (needsParentheses ? "(" : "");
    printApplication(application);
    os << (needsParentheses ? ")" : "");
  }
}

void ExpressionPrinter::printRead(Value tensor, ValueRange subscripts) {
  os << names.at(tensor);
  auto first =
      subscripts.empty() ? nullptr : dyn_cast<BlockArgument>(subscripts[0]);
  if (subscripts.empty() ||
      (first && llvm::equal(subscripts, first.getOwner()->getArguments())))
    return;
  printSubscripts(subscripts);
}

void ExpressionPrinter::printSubscripts(ValueRange subscripts) {
  os << '[';
  llvm::interleaveComma(subscripts, os,
                        [&](Value index) { TreePrinter{*this}.print(index); });
  os << ']';
}

void ExpressionPrinter::printRegion(Region &region, bool allowBare) {
  Value value = getYielded(region).front();
  bool isBare = allowBare && isConstant(value);
  os << (isBare ? "" : "(");
  TreePrinter{*this}.print(value);
  os << (isBare ? "" : ")");
}

} // namespace attn::graph
