// A sum is excluded wherever one of its terms is. That suits scores, where an
// exclusion means -inf. Anywhere else it would silently lose the other term.

#include "Graph/Builder.h"
#include "Graph/Elementwise.h"
#include "Simplify/Passes.h"
#include "attn/abi.h"

using namespace mlir;

namespace attn::graph {
namespace {

/// Conditions on an element's indices, told apart by how they are written.
class Conditions {
public:
  bool contains(const Formula &condition) const {
    return llvm::any_of(
        list, [&](const Formula &own) { return own.isSameAs(condition); });
  }
  void insert(const Formula &condition) {
    if (!contains(condition))
      list.push_back(condition);
  }
  Conditions &operator|=(const Conditions &other) {
    for (const Formula &condition : other.list)
      insert(condition);
    return *this;
  }
  Conditions operator|(const Conditions &other) const {
    return Conditions(*this) |= other;
  }
  Conditions operator-(const Conditions &other) const {
    Conditions rest = *this;
    llvm::erase_if(rest.list,
                   [&](const Formula &own) { return other.contains(own); });
    return rest;
  }
  Conditions operator&(const Conditions &other) const {
    return *this - (*this - other);
  }
  Conditions transform(function_ref<Formula(const Formula &)> change) const {
    Conditions changed;
    for (const Formula &condition : list)
      changed.insert(change(condition));
    return changed;
  }
  bool empty() const { return list.empty(); }

  ArrayRef<Formula> getList() const { return list; }

private:
  SmallVector<Formula, 0> list;
};

/// The masks that a number is under.
struct Masks {
  /// It is excluded where one of these fails.
  Conditions excluding = {};
  /// It is a softmax's strong zero where one of these fails.
  Conditions zeroing = {};
  /// A sum that it comes from, which lost a term where one of `differing`
  /// fails. Null if there is none.
  Operation *sum = nullptr;
  Conditions differing = {};

  Conditions all() const { return excluding | zeroing; }
  /// Takes in an operand whose strong zeros are read as plain ones.
  void absorb(const Masks &operand) {
    excluding |= operand.excluding;
    differing |= operand.differing;
    sum = sum ? sum : operand.sum;
  }
  void forgetSum() {
    sum = nullptr;
    differing = {};
  }
  /// A term is not missed where another mask hides the whole sum.
  void forgetSumIfHiddenBy(const Conditions &masks) {
    differing = differing - masks;
    if (differing.empty())
      sum = nullptr;
  }
};

/// A read of a sum of terms under different masks.
struct MixedSum {
  Operation *sum;
  OpOperand *use;
};

class MixedSumFinder {
public:
  SmallVector<MixedSum> run(GraphOp graph);

private:
  Masks visit(const Formula &formula);
  Masks visitRead(const Formula &read);
  Masks visitChoice(const Formula &choice);
  Masks visitSum(const Masks &a, const Masks &b) const;
  Masks visitFunction(const Formula &formula);
  Conditions split(const Formula &condition);
  void abbreviate(Conditions &conditions);
  void visit(Operation *op);

  DenseMap<Value, Masks> known;
  Operation *current = nullptr;
  /// For the parts of the current op, by where their operands lie.
  DenseMap<const Formula *, Masks> visited;
  /// What each abbreviation stands for.
  SmallVector<Conditions> abbreviated;
  SmallVector<MixedSum> found;
};

} // namespace

/// Bounds the work for each op, by letting one name stand for many conditions,
/// or for long ones.
void MixedSumFinder::abbreviate(Conditions &conditions) {
  constexpr size_t mostConditions = 16, mostTerms = 200;
  ArrayRef<Formula> list = conditions.getList();
  if (list.size() <= mostConditions &&
      llvm::none_of(
          list, [](const Formula &x) { return x.hasMoreTermsThan(mostTerms); }))
    return;
  size_t number =
      llvm::find_if(abbreviated,
                    [&](const Conditions &other) {
                      return llvm::equal(list, other.getList(),
                                         std::mem_fn(&Formula::isSameAs));
                    }) -
      abbreviated.begin();
  if (number == abbreviated.size())
    abbreviated.push_back(conditions);
  SmallVector<Formula> indices;
  for (unsigned axis = 0; axis < ATTN_MAX_RANK; ++axis)
    if (llvm::any_of(
            list, [&](const Formula &x) { return x.getIndices() >> axis & 1; }))
      indices.push_back(Formula::index(axis));
  conditions = {};
  conditions.insert(Formula::apply(std::to_string(number), indices));
}

/// Undoes the splitting of an axis that was merged, and the merging of one that
/// was split, so that a mask is the same after a round trip.
static Formula foldRoundTrip(const Formula &x) {
  if ((x.is("div") || x.is("mod")) && x[0].is("+") && x[0][0].is("*") &&
      x[0][0][1].isSameAs(x[1]) && (x[0][1].asIndex() || x[0][1].is("mod")))
    return x.is("div") ? x[0][0][0] : x[0][1];
  if (x.is("+") && x[1].is("mod") &&
      x[0].isSameAs(call("div", x[1][0], x[1][1]) * x[1][1]))
    return x[1][0];
  return x;
}

/// The conditions that all hold if `condition` does.
Conditions MixedSumFinder::split(const Formula &condition) {
  // In a region, `a and b` is `if a then b else false`.
  if (condition.is("and") ||
      (condition.is("if") &&
       condition[2].isSameAs(Formula(Formula::Number(false)))))
    return split(condition[0]) | split(condition[1]);
  if (condition.is("present"))
    return visit(condition[0]).all();
  Conditions one;
  if (condition.is(">") || condition.is(">="))
    one.insert(
        call(condition.is(">") ? "<" : "<=", condition[1], condition[0]));
  else
    one.insert(condition);
  return one;
}

Masks MixedSumFinder::visitRead(const Formula &read) {
  Masks masks = known.lookup(read.getTensor());
  for (Conditions *its : {&masks.excluding, &masks.zeroing, &masks.differing})
    *its = its->transform([&](const Formula &condition) {
      return condition.withIndices(read.getOperands(), foldRoundTrip);
    });
  for (const Formula &subscript : read.getOperands())
    masks.absorb(visit(subscript));
  return masks;
}

Masks MixedSumFinder::visitChoice(const Formula &choice) {
  const Formula &condition = choice[0];
  Conditions holding = split(condition);
  Masks a = visit(choice[1]);
  a.forgetSumIfHiddenBy(holding);
  if (choice[2].is(excludedName)) {
    // This says outright that only what all the terms keep is wanted.
    if (condition.isSameAs(call("present", choice[1])))
      a.forgetSum();
    a.excluding |= holding - a.zeroing;
    a.absorb(visit(condition));
    return a;
  }

  Masks b = visit(choice[2]), masks = visit(condition);
  auto choose = [&](const Conditions &ofA, const Conditions &ofB) {
    return (ofA & ofB) |
           (ofA - ofB - holding).transform([&](const Formula &own) {
             return call("or", !condition, own);
           }) |
           (ofB - ofA).transform(
               [&](const Formula &own) { return call("or", condition, own); });
  };
  masks.zeroing = choose(a.zeroing, b.zeroing);
  Conditions excluding = masks.excluding | choose(a.excluding, b.excluding);
  masks.absorb(a);
  masks.absorb(b);
  masks.excluding = excluding;
  return masks;
}

Masks MixedSumFinder::visitSum(const Masks &a, const Masks &b) const {
  Masks masks;
  masks.absorb(a);
  masks.absorb(b);
  masks.zeroing = a.zeroing & b.zeroing;
  // A term under no mask, such as a bias, is meant to go with the other.
  if (a.all().empty() || b.all().empty())
    return masks;
  Conditions differing = (a.excluding - b.all()) | (b.excluding - a.all());
  if (!differing.empty())
    masks.absorb({.sum = current, .differing = differing});
  return masks;
}

Masks MixedSumFinder::visitFunction(const Formula &formula) {
  Masks masks;
  auto operands = llvm::map_to_vector<2>(
      formula.getOperands(), [&](const Formula &x) { return visit(x); });
  for (auto [number, operand] : llvm::enumerate(operands)) {
    if (formula.is("*"))
      operand.forgetSumIfHiddenBy(operands[1 - number].zeroing);
    if (number < formula.countFactors())
      masks.zeroing |= operand.zeroing;
    masks.absorb(operand);
  }
  masks.excluding = masks.excluding - masks.zeroing;
  if (formula.is("exp") || formula.is("weight"))
    masks.forgetSum();
  return masks;
}

Masks MixedSumFinder::visit(const Formula &formula) {
  const Formula *key = formula.getOperands().data();
  if (auto found = visited.find(key); key && found != visited.end())
    return found->second;
  Masks masks;
  if (formula.getTensor())
    masks = visitRead(formula);
  else if (formula.is("if"))
    masks = visitChoice(formula);
  else if (formula.isSum())
    masks = visitSum(visit(formula[0]), visit(formula[1]));
  else if (!formula.is("present"))
    masks = visitFunction(formula);
  for (Conditions *its : {&masks.excluding, &masks.zeroing, &masks.differing})
    abbreviate(*its);
  return visited[key] = masks;
}

void MixedSumFinder::visit(Operation *op) {
  current = op;
  if (auto softmax = dyn_cast<SoftmaxOp>(op)) {
    for (auto [scores, weights] :
         llvm::zip_equal(softmax.getInputs(), softmax.getWeights())) {
      // Even with no mask, a score may be -inf.
      Conditions zeroing = known.lookup(scores).excluding;
      zeroing.insert(call("present", at(weights)));
      known[weights].zeroing = zeroing;
    }
    return;
  }
  if (std::optional<Formula> element = describeElement(op)) {
    Masks masks = visit(*element);
    visited.clear();
    known[op->getResult(0)] = masks;
    return;
  }

  auto reduce = dyn_cast<ReduceOp>(op);
  for (OpOperand &use : op->getOpOperands()) {
    Masks masks = known.lookup(use.get());
    if (!masks.sum)
      continue;
    if (!reduce || reduce.getKind() != Reduction::Max) {
      found.push_back({masks.sum, &use});
      continue;
    }
    // A softmax by hand takes the maximum first, and its exp comes later.
    Masks &top = known[reduce];
    top.sum = masks.sum;
    top.differing.insert(at(reduce));
  }
}

SmallVector<MixedSum> MixedSumFinder::run(GraphOp graph) {
  for (Operation &op : graph.getBlock())
    visit(&op);
  return found;
}

LogicalResult checkMixedSums(GraphOp graph) {
  // Masks are compared by the tensors that they read, so equal ones must merge.
  OwningOpRef<GraphOp> copy = graph.clone();
  simplify(*copy);
  SmallVector<MixedSum> found = MixedSumFinder().run(*copy);
  if (found.empty())
    return success();
  auto [sum, use] = found.front();
  Operation *reader = use->getOwner();
  return emitError(sum->getLoc())
         << nameOf(sum->getResult(0))
         << " adds terms under different masks, so it would lose a term "
            "wherever only the other is excluded, and it reaches "
         << (isa<ReturnOp>(reader)
                 ? "the result " +
                       graph.getResultName(use->getOperandNumber()).str()
                 : nameOf(reader->getResult(0)))
         << " with no softmax or exp between; give the masks a fill of 0 to "
            "keep each term, or to keep only what both do, mask the sum where "
            "it is present";
}

void allowMixedSums(GraphOp graph) {
  for (auto [sum, use] : MixedSumFinder().run(graph)) {
    Value tensor = use->get();
    OpBuilder builder(use->getOwner());
    use->set(*GraphBuilder(builder, tensor.getLoc())
                  .mask(tensor, call("present", at(tensor))));
  }
}

} // namespace attn::graph
