#include "DSL/Node.h"
#include "Runtime/Fail.h"

namespace attn::dsl {

using enum attn::SizeExpr::Function;

Size::Size(const attn::SizeExpr &formula)
    : formula(std::make_shared<attn::SizeExpr>(formula)) {}

Size::Size(const char *name, Location where)
    : Size(attn::SizeExpr::symbol(name)) {
  Origin(where).checkName(name, "a size");
  if (llvm::is_contained<llvm::StringRef>({"true", "false", "inf", "if", "not"},
                                          name))
    Origin(where).fail("'{}' is a word of the language, not a size", name);
}

Size Size::fromConstant(int64_t constant) {
  return Size(attn::SizeExpr(constant));
}

Size Size::leading() {
  return Size(attn::SizeExpr::symbol(attn::SizeExpr::leading));
}

Size Size::operator|(int one) const {
  if (one != 1)
    fail("only '| 1' may follow the size {}", text());
  Size result = *this;
  result.broadcasts = true;
  return result;
}

std::string Size::text() const { return formula->str(); }

graph::Shape getFormulas(Span<Size> sizes) {
  graph::Shape shape;
  for (const Size &size : sizes)
    shape.push_back(size.getFormula());
  return shape;
}

Size operator+(const Size &a, const Size &b) {
  return Size(a.getFormula() + b.getFormula());
}
Size operator-(const Size &a, const Size &b) {
  return Size(a.getFormula() - b.getFormula());
}
Size operator*(const Size &a, const Size &b) {
  return Size(a.getFormula() * b.getFormula());
}
Size operator/(const Size &a, const Size &b) {
  return Size(a.getFormula() / b.getFormula());
}

static Size applyTo(attn::SizeExpr::Function function, Span<Size> operands) {
  return Size(attn::SizeExpr::apply(function, getFormulas(operands)));
}

Size floordiv(const Size &a, const Size &b) {
  return applyTo(FloorDiv, {a, b});
}
Size ceildiv(const Size &a, const Size &b) { return applyTo(CeilDiv, {a, b}); }
Size ceillog2(const Size &a) { return applyTo(CeilLog2, {a}); }
Size min(const Size &a, const Size &b) { return applyTo(Min, {a, b}); }
Size max(const Size &a, const Size &b) { return applyTo(Max, {a, b}); }

} // namespace attn::dsl
