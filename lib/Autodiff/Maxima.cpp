#include "Autodiff/Maxima.h"

using namespace mlir;
using namespace attn::graph;

namespace attn::autodiff {

static Formula shareOf(const Formula &amount, Value ties) {
  return amount / call("max", at(ties), 1.0);
}

//===----------------------------------------------------------------------===//
// Maximum
//===----------------------------------------------------------------------===//

Maximum::Maximum(OpWriter &writer, ReduceOp op)
    : writer(writer), op(op),
      domain{op.getLabels().str(), shapeOf(op.getInput())} {
  Value least = writer.analysis.isTiled(op.getInput()) ? findThreshold() : op;
  wins = writer.name(op, "", ".wins").map(domain, reaches(least));
  writer.name(op, "", ".ties");
  ties = count(at(wins));
}

Formula Maximum::reaches(Value least) const {
  return at(op.getInput()) >=
         Formula::read(least, domain.indicesWithout(op.getAxes()));
}

Value Maximum::count(const Formula &test) {
  return writer.sum(domain, writer.map(domain, call("f32", test)),
                    op.getAxes());
}

/// Another sweep may round a score differently from the one that found the
/// maximum. Where its terms cancel, that is by much more than the score's own
/// precision, so a score with no close rival gets a wide margin.
Value Maximum::findThreshold() {
  OpAxes rows = domain.without(op.getAxes());
  Formula top = at(op), size = call("abs", top);
  Formula wide = call("max", size, 1.0) * 0x1p-12;
  writer.name(op, "", ".rivals");
  Value rivals = count(reaches(writer.map(rows, top - 2.0 * wide)));
  return writer.name(op, "", ".least")
      .store(rows, top - call("if", at(rivals) > 1.0, size * 0x1p-18, wide));
}

Formula Maximum::share(Value amount) const { return shareOf(at(amount), ties); }

Value Maximum::pullBack(Value gradient, StringRef prefix) {
  Value each = writer.name(op, prefix, ".share")
                   .store(domain.without(op.getAxes()), share(gradient));
  return writer.name(op.getInput(), prefix)
      .map(domain,
           where(at(wins),
                 Formula::read(each, domain.indicesWithout(op.getAxes()))));
}

Value Maximum::pushForward(Value tangent, StringRef prefix) {
  writer.name(op, prefix);
  Value sum = writer.sum(
      domain, writer.map(domain, where(at(wins), at(tangent))), op.getAxes());
  return writer.map(domain.without(op.getAxes()), share(sum));
}

//===----------------------------------------------------------------------===//
// RunningMaximum
//===----------------------------------------------------------------------===//

/// A boolean that is false where it would be excluded.
static Formula orFalse(const OpWriter &writer, const Formula &test,
                       Value tested) {
  return writer.analysis.mayBeExcluded(tested)
             ? allHold({call("present", test), test})
             : test;
}

RunningMaximum::RunningMaximum(OpWriter &writer, ScanOp op)
    : writer(writer), op(op), domain(OpAxes::of(op)) {
  Value x = op.getInput(), before = op;
  if (!op.getExclusive()) {
    before = writer.name(op, "", ".before").repeat(op, {});
    before.getDefiningOp<ScanOp>().setExclusive(true);
  }
  wins = writer.name(op, "", ".wins")
             .map(domain, orFalse(writer, at(x) >= at(before), x));

  // A segment is marked at its lowest index, which a reverse scan meets last.
  Formula starts = orFalse(writer, at(x) > at(before), x);
  if (op.getReverse()) {
    SmallVector<Formula> lower = allIndices(domain.shape.size());
    lower[op.getAxis()] = call("max", lower[op.getAxis()] - 1, 0);
    starts = starts.withIndices(lower);
  }
  if (Value given = op.getSegments())
    starts = call("or", orFalse(writer, at(given), given), starts);
  runs = writer.name(op, "", ".runs").map(domain, starts);
  writer.name(op, "", ".ties");
  ties = writer.runningSum(op, writer.map(domain, call("f32", at(wins))),
                           op.getReverse(), /*exclusive=*/false, runs);
}

Formula RunningMaximum::readNeighbour(Value tensor, bool higher) const {
  Formula own = Formula::index(op.getAxis());
  Formula last = domain.shape[op.getAxis()] - 1;
  SmallVector<Formula> there = allIndices(domain.shape.size());
  // Clamping shows that the read is in range.
  there[op.getAxis()] =
      higher ? call("min", own + 1, last) : call("max", own - 1, 0);
  SmallVector<Formula> conditions{higher ? own < last : own > 0};
  if (Value given = op.getSegments())
    conditions.push_back(!orFalse(
        writer, higher ? Formula::read(given, there) : at(given), given));
  return where(conditions, writer.orZero(Formula::read(tensor, there)));
}

Value RunningMaximum::pullBack(Value gradient, StringRef prefix) {
  // An exclusive scan is an inclusive one, moved by one position.
  Formula incoming = op.getExclusive()
                         ? readNeighbour(gradient, !op.getReverse())
                         : at(gradient);
  writer.name(op, prefix, ".share");
  Value later =
      writer.runningSum(op, writer.map(domain, shareOf(incoming, ties)),
                        !op.getReverse(), /*exclusive=*/false, runs);
  return writer.name(op.getInput(), prefix)
      .map(domain, where(at(wins), at(later)));
}

Value RunningMaximum::pushForward(Value tangent, StringRef prefix) {
  writer.name(op, prefix);
  Value sum =
      writer.runningSum(op, writer.map(domain, where(at(wins), at(tangent))),
                        op.getReverse(), /*exclusive=*/false, runs);
  Value inclusive = writer.map(domain, shareOf(at(sum), ties));
  return op.getExclusive()
             ? writer.map(domain, readNeighbour(inclusive, op.getReverse()))
             : inclusive;
}

} // namespace attn::autodiff
