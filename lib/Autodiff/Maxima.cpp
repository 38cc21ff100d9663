// Which elements a maximum comes from. Ties share its derivative equally.

#include "Autodiff/Modes.h"

using namespace mlir;
using namespace attn::graph;

namespace attn::autodiff {
namespace {

struct Winners {
  /// Booleans, true for the elements that equal the maximum.
  Value wins;
  /// How many of them each maximum has.
  Value ties;
  /// For a scan, true where the maximum rises.
  Value runs = {};

  Formula share(const Formula &amount) const {
    return amount / call("max", at(ties), 1.0);
  }
};

} // namespace

//===----------------------------------------------------------------------===//
// reduce max
//===----------------------------------------------------------------------===//

static Winners findWinners(OpWriter &writer, ReduceOp op,
                           const OpAxes &domain) {
  Formula top = Formula::read(op, domain.indicesWithout(op.getAxes()));
  Value wins = writer.name(op, ".wins").map(domain, at(op.getInput()) >= top);
  Value ones = writer.name(op, ".ties").map(domain, call("f32", at(wins)));
  return {wins, writer.sum(domain, ones, op.getAxes())};
}

Value pullBackMax(OpWriter &writer, ReduceOp op, Value gradient) {
  OpAxes domain{op.getLabels().str(), shapeOf(op.getInput())};
  Winners winners = findWinners(writer, op, domain);
  Value each =
      writer.towards(op, ".share")
          .store(domain.without(op.getAxes()), winners.share(at(gradient)));
  Formula own = Formula::read(each, domain.indicesWithout(op.getAxes()));
  return writer.towards(op.getInput())
      .map(domain, where(at(winners.wins), own));
}

Value pushForwardMax(OpWriter &writer, ReduceOp op, Value tangent) {
  OpAxes domain{op.getLabels().str(), shapeOf(op.getInput())};
  Winners winners = findWinners(writer, op, domain);
  Value terms =
      writer.towards(op).map(domain, where(at(winners.wins), at(tangent)));
  Value sum = writer.sum(domain, terms, op.getAxes());
  return writer.map(domain.without(op.getAxes()), winners.share(at(sum)));
}

//===----------------------------------------------------------------------===//
// scan max
//===----------------------------------------------------------------------===//

/// A boolean that is false where it would be excluded.
static Formula orFalse(const OpWriter &writer, const Formula &test,
                       Value tested) {
  return writer.analysis.mayBeExcluded(tested)
             ? allHold({call("present", test), test})
             : test;
}

/// A running maximum is constant along runs that each start where it rises, so
/// sums within those runs take linear time.
static Winners findWinners(OpWriter &writer, ScanOp op, const OpAxes &domain) {
  Value x = op.getInput(), before = op;
  if (!op.getExclusive()) {
    before = writer.name(op, ".before").repeat(op, {});
    before.getDefiningOp<ScanOp>().setExclusive(true);
  }
  Value wins = writer.name(op, ".wins")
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
  Value runs = writer.name(op, ".runs").map(domain, starts);
  Value ones = writer.name(op, ".ties").map(domain, call("f32", at(wins)));
  return {wins, writer.runningSum(op, ones, op.getReverse(), runs), runs};
}

/// The element at a higher or lower index in the same segment, or zero.
static Formula readNeighbour(const OpWriter &writer, ScanOp op, Value tensor,
                             bool higher) {
  Formula own = Formula::index(op.getAxis());
  Formula last = shapeOf(op)[op.getAxis()] - 1;
  SmallVector<Formula> there = allIndices(typeOf(op).getRank());
  // Clamping shows that the read is in range.
  there[op.getAxis()] =
      higher ? call("min", own + 1, last) : call("max", own - 1, 0);
  SmallVector<Formula> conditions{higher ? own < last : own > 0};
  if (Value given = op.getSegments())
    conditions.push_back(!orFalse(
        writer, higher ? Formula::read(given, there) : at(given), given));
  return where(conditions, writer.orZero(Formula::read(tensor, there)));
}

Value pullBackMax(OpWriter &writer, ScanOp op, Value gradient) {
  OpAxes domain = OpAxes::of(op);
  Winners winners = findWinners(writer, op, domain);
  // An exclusive scan is an inclusive one, moved by one position.
  Formula incoming = op.getExclusive()
                         ? readNeighbour(writer, op, gradient, !op.getReverse())
                         : at(gradient);
  Value each =
      writer.towards(op, ".share").map(domain, winners.share(incoming));
  Value later = writer.runningSum(op, each, !op.getReverse(), winners.runs);
  return writer.towards(op.getInput())
      .map(domain, where(at(winners.wins), at(later)));
}

Value pushForwardMax(OpWriter &writer, ScanOp op, Value tangent) {
  OpAxes domain = OpAxes::of(op);
  Winners winners = findWinners(writer, op, domain);
  Value terms =
      writer.towards(op).map(domain, where(at(winners.wins), at(tangent)));
  Value sum = writer.runningSum(op, terms, op.getReverse(), winners.runs);
  Value inclusive = writer.map(domain, winners.share(at(sum)));
  if (!op.getExclusive())
    return inclusive;
  return writer.map(domain,
                    readNeighbour(writer, op, inclusive, op.getReverse()));
}

} // namespace attn::autodiff
