#include "Tiling/Reducers.h"

#include "Codegen/Math.h"
#include "Codegen/Rounding.h"

using namespace mlir;

namespace attn::tiling {

Type getExactType(Value operand) {
  auto widening = operand.getDefiningOp<arith::ExtFOp>();
  return widening ? widening.getIn().getType() : operand.getType();
}

namespace {

using Kind = arith::AtomicRMWKind;

/// Emits the ops that reducers are made of.
class ReducerBase : public Reducer {
public:
  ReducerBase(Emitter &b, kernel::AccumulateOp op) : b(b), op(op) {}

protected:
  Location named(StringRef name) const {
    return NameLoc::get(b.getStringAttr(name), op->getLoc());
  }
  Value start(StringRef name, float identity, ValueRange width = {}) {
    return tile::InitOp::create(b, named(name), op.getTerm().getType(),
                                APFloat(identity), width, op.getTransposed());
  }
  Value startSum() {
    return start("sum", 0, kernel::AxisInfo(op->getParentOp()).getWidth(op));
  }
  /// `term` where the op keeps a column.
  Expr keepOr(const Expr &term, double identity) {
    return op.getKeep() ? select(b(op.getKeep()), term, identity) : term;
  }
  Expr stage(StringRef name, const Expr &element) {
    return b(tile::StageOp::create(b, named(name), element.getValue()));
  }
  Value reduce(Kind kind, const Expr &term, Value state, Value rescale = {}) {
    return tile::ReduceOp::create(b, kind, term.getValue(), state, rescale);
  }
  Value addProducts(const Expr &weights, Type type, Value state, Value rescale,
                    Value where) {
    return tile::ContractOp::create(
        b, weights.getValue(), op.getValue(), ValueRange(), state, rescale,
        where, type, getExactType(op.getValue()), /*precision=*/nullptr);
  }

  Emitter &b;
  kernel::AccumulateOp op;
};

class MaxReducer : public ReducerBase {
public:
  using ReducerBase::ReducerBase;

  States init() override { return {start("max", -INFINITY)}; }
  States update(ValueRange before) override {
    return {
        reduce(Kind::maximumf, keepOr(b(op.getTerm()), -INFINITY), before[0])};
  }
  States merge(ValueRange own, ValueRange other) override {
    return {max(b(own[0]), b(other[0])).getValue()};
  }
  void finish(ValueRange states) override {
    op.getMax().replaceAllUsesWith(states[0]);
  }
};

/// Its states are the total if that is wanted, and then the weighted sum.
class SumReducer : public ReducerBase {
public:
  using ReducerBase::ReducerBase;

  States init() override {
    States states;
    if (hasTotal)
      states.push_back(start("total", 0));
    if (op.getValue())
      states.push_back(startSum());
    return states;
  }

  States update(ValueRange before) override {
    Expr term = b(op.getTerm()), kept = keepOr(term, 0);
    // A sum across the rows is a pass of its own over the tile.
    if (op.getTransposed() || (op.getValue() && !op.getFactor()))
      kept = stage("weights", kept);
    States after;
    if (hasTotal)
      after.push_back(reduce(Kind::addf, kept, before.front()));
    if (op.getValue())
      after.push_back(addProducts(
          op.getFactor() ? stage("weights", keepOr(term * b(op.getFactor()), 0))
                         : kept,
          term.getType(), before.back(), {}, op.getKeep()));
    return after;
  }

  States merge(ValueRange own, ValueRange other) override {
    States both;
    for (auto [x, y] : llvm::zip_equal(own, other))
      both.push_back((b(x) + b(y)).getValue());
    return both;
  }

  void finish(ValueRange states) override {
    op.getTotal().replaceAllUsesWith(states.front());
    op.getWeighted().replaceAllUsesWith(states.back());
  }

private:
  bool hasTotal = !op.getValue() || !op.getTotal().use_empty();
};

/// Online softmax. Weights are relative to the largest score so far, so when
/// that grows, all that has been summed shrinks to match.
class SoftmaxReducer : public ReducerBase {
public:
  using ReducerBase::ReducerBase;

  States init() override {
    States states{start("max", -INFINITY), start("total", 0)};
    if (op.getValue())
      states.push_back(startSum());
    return states;
  }

  States update(ValueRange before) override {
    Expr scores = stage("scores", keepOr(getScore(), -INFINITY));
    // A NaN need not reach the maximum: it reaches the weights anyway.
    Value max = reduce(Kind::maxnumf, scores, before[0]);
    Value shrink = getShrink(b(before[0]), b(max)).getValue();
    Expr weight = getWeight(scores, b(max));
    States after{max, reduce(Kind::addf, weight, before[1], shrink)};
    if (!op.getValue())
      return after;
    // The factor of a column that is left out may be anything.
    if (Value factor = op.getFactor())
      weight = select(equal(weight, 0.0), 0.0, weight * b(factor));
    weight = stage("weights", weight);
    Value counts =
        arith::CmpFOp::create(b, arith::CmpFPredicate::UNE, scores.getValue(),
                              b.value(-INFINITY, scores.getType()));
    after.push_back(
        addProducts(weight, getWeightType(), before[2], shrink, counts));
    return after;
  }

  States merge(ValueRange own, ValueRange other) override {
    Expr larger = max(b(own[0]), b(other[0]));
    Expr ownShrink = getShrink(b(own[0]), larger);
    Expr otherShrink = getShrink(b(other[0]), larger);
    States both{larger.getValue()};
    for (auto [x, y] : llvm::drop_begin(llvm::zip_equal(own, other))) {
      Expr added = b(y) * otherShrink;
      both.push_back((b(x) * ownShrink + added).getValue());
    }
    return both;
  }

  void finish(ValueRange states) override {
    op.getMax().replaceAllUsesWith(getLargestTerm(b(states[0])).getValue());
    op.getTotal().replaceAllUsesWith(states[1]);
    op.getWeighted().replaceAllUsesWith(states.back());
  }

protected:
  virtual Expr getScore() { return b(op.getTerm()); }
  virtual Expr getLargestTerm(const Expr &max) { return max; }
  virtual Expr getShrink(const Expr &from, const Expr &to) {
    return softmaxWeight(b, from, to);
  }
  virtual Expr getWeight(const Expr &score, const Expr &max) {
    return softmaxWeight(b, score, max);
  }

private:
  /// Weights may be as coarse as the values, if the results are too.
  Type getWeightType() {
    kernel::AxisInfo axes(op->getParentOp());
    Type type = getExactType(op.getValue());
    auto keepsMore = [&](kernel::StoreOp store) {
      return axes.varies(store.getValue(), kernel::Role::Width) &&
             store.getValue().getType() != type;
    };
    return op.getFactor() ||
                   llvm::any_of(axes.getOps<kernel::StoreOp>(), keepsMore)
               ? op.getTerm().getType()
               : type;
  }
};

/// The same with one FMA for each exponent, which also takes in the scores'
/// scale. Its maxima are those of the unscaled scores.
class ApproximateSoftmaxReducer : public SoftmaxReducer {
public:
  ApproximateSoftmaxReducer(Emitter &b, kernel::AccumulateOp op)
      : SoftmaxReducer(b, op), unscaled(op.getTerm()),
        scale(b.constant(1, unscaled.getType())), correction(scale) {
    separateScale();
    slope = scale * std::numbers::log2e;
    constexpr int32_t exponentBits = 0x7F800000;
    Expr bits = b.make<arith::BitcastOp>(b.getI32Type(), slope);
    exactSlope = b.make<arith::BitcastOp>(slope.getType(), bits & exponentBits);
  }

  /// The largest score's own weight is off by the rounding of its exponent. A
  /// sweep that makes the scores again gives it 1, so the sums must agree.
  void finish(ValueRange states) override {
    SmallVector<Value> corrected = states;
    if (usesOrderedDot(kernel::AxisInfo(op->getParentOp()), op.getTerm())) {
      Expr max = b(states[0]);
      Expr own = select(equal(max, -INFINITY), 1.0, getWeight(max, max));
      Expr inverse = 1.0 / own;
      corrected[1] = (b(states[1]) / own).getValue();
      if (op.getValue())
        corrected[2] = (b(states[2]) * inverse).getValue();
    }
    SoftmaxReducer::finish(corrected);
  }

private:
  /// Only a moderate, positive scale keeps the order of the scores and their
  /// range. Any other stays where it was, as the `correction`.
  void separateScale() {
    kernel::AxisInfo axes(op->getParentOp());
    auto product = lookThroughRounding(unscaled).getDefiningOp<arith::MulFOp>();
    for (int side = 1; product && side >= 0; --side) {
      Value factor = product->getOperand(side);
      if (!axes.isUniform(factor) || axes.uses<kernel::DotOp>(factor))
        continue;
      Expr isUsable = (b(factor) > 0x1p-30) & (b(factor) < 0x1p30);
      unscaled = product->getOperand(1 - side);
      scale = select(isUsable, b(factor), 1.0);
      correction = select(isUsable, 1.0, b(factor));
      if (!isUsable.getConstant())
        tile::ExpectOp::create(b, correction.getValue(), APFloat(1.0F));
      return;
    }
  }
  static Expr getBase(const Expr &max) {
    return select(equal(max, -INFINITY), 0.0, max);
  }

  Expr getScore() override { return b(unscaled) * correction; }
  Expr getLargestTerm(const Expr &max) override { return max * scale; }
  Expr getShrink(const Expr &from, const Expr &to) override {
    return b.make<math::Exp2Op>((from - getBase(to)) * slope);
  }
  Expr getWeight(const Expr &score, const Expr &max) override {
    // The rounding of a huge max * slope would overflow the weights. A power of
    // two is exact, and such scores are too coarse to notice the difference.
    Expr base = getBase(max);
    Expr size = b.make<math::AbsFOp>(base * slope);
    Expr own = select(size < 0x1p24, slope, exactSlope);
    Expr shift = b.make<arith::NegFOp>(base * own);
    return b.make<math::Exp2Op>(fma(score, own, shift));
  }

  Value unscaled;
  Expr scale, correction, slope, exactSlope;
};

} // namespace

std::unique_ptr<Reducer> Reducer::create(Emitter &b, kernel::AccumulateOp op) {
  if (op.getCombiner() == kernel::Combiner::Sum)
    return std::make_unique<SumReducer>(b, op);
  if (op.getCombiner() == kernel::Combiner::Max)
    return std::make_unique<MaxReducer>(b, op);
  if (op.getApproximate())
    return std::make_unique<ApproximateSoftmaxReducer>(b, op);
  return std::make_unique<SoftmaxReducer>(b, op);
}

} // namespace attn::tiling
