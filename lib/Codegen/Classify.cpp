#include "Codegen/Classify.h"

#include "Codegen/Classifier.h"

using namespace mlir;

namespace attn {

void Scanner::Bounds::include(const Expr &element) const {
  Emitter &b = *element.getEmitter();
  low.store(b, min(low.load(b), element));
  high.store(b, max(high.load(b), element));
}

Liveness classify(Scanner &scanner, const tile::Predicates &predicates,
                  Effort effort, const Expr &visitsFills) {
  Classifier classifier(scanner, effort);
  Liveness whole{predicates.live.empty(), true};
  for (Value predicate : predicates.live) {
    Interval truth = classifier.bound(predicate);
    whole = {whole.any | truth.high, whole.all & truth.low};
  }
  if (!predicates.unfilled)
    return whole;
  Interval unfilled = classifier.bound(predicates.unfilled);
  return {whole.any & (unfilled.high | visitsFills), whole.all & unfilled.low};
}

void forEachLiveTile(Emitter &b, const Strip &range, int64_t tileColumns,
                     function_ref<Expr(const Strip &)> isLive,
                     function_ref<void(const Strip &)> body) {
  Variable done(b, 0), leap(b, tileColumns);
  b.whileLoop([&] { return done.get() < range.count; },
              [&] {
                Expr offset = done.get(), length = leap.get();
                b.ifThen(
                    isLive(range.part(offset, length)),
                    [&] {
                      b.ifThen(
                          length > tileColumns, [&] { leap.set(length / 2); },
                          [&] {
                            body(range.part(offset, tileColumns));
                            done.set(offset + tileColumns);
                          });
                    },
                    [&] {
                      done.set(offset + length);
                      leap.set(length * 2);
                    });
              });
}

} // namespace attn
