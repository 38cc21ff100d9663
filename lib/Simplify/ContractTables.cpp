// A product with vectors that are looked up for each query and key is a product
// with their table.

#include "Simplify/Passes.h"

#include "Analysis/Analysis.h"
#include "Simplify/Refusal.h"
#include "Simplify/Remarks.h"
#include "attn/abi.h"

using namespace mlir;

namespace attn::graph {
namespace {

/// `einsum(other, table[..., entry, ...])`, in the einsum's labels.
class TableProduct {
public:
  /// Empty unless the operand reads a table at one computed subscript.
  static std::optional<TableProduct> match(EinsumOp op, unsigned operand);

  /// The sizes that the entry varies along.
  Shape getPositions() const { return space.getShape(each(position)); }
  /// Empty if there is none.
  std::string findObjection(const Analysis &analysis) const;
  Value build() const;

  Value table;

private:
  TableProduct(EinsumOp op, unsigned operand)
      : op(op), space(op.getIndexSpace()), other(op.getInputs()[1 - operand]),
        otherAxes(space.operands[1 - operand]) {}

  IndexSpace::Axes each(LabelSet set) const;
  std::string spell(const IndexSpace::Axes &axes) const;
  SmallVector<Formula> getIndices(const IndexSpace::Axes &domain) const;
  Value einsum(GraphBuilder ops, SmallVector<IndexSpace::Axes, 2> operands,
               IndexSpace::Axes result, ValueRange tensors) const;
  Value sumByEntry(GraphBuilder ops) const;
  Value readByEntry(GraphBuilder ops) const;

  mutable EinsumOp op;
  IndexSpace space;
  Value other, vectors;
  IndexSpace::Axes otherAxes, tableAxes;
  /// The subscript, in terms of all labels, and those that it varies along.
  Formula entry = 0;
  LabelSet position = 0;
  /// The label that is added for the table's entries.
  unsigned entries = 0;
};

} // namespace

std::optional<TableProduct> TableProduct::match(EinsumOp op, unsigned operand) {
  auto map = op.getInputs()[operand].getDefiningOp<MapOp>();
  TableProduct found(op, operand);
  IndexSpace &space = found.space;
  IndexSpace::Axes own = space.operands[operand];
  StringRef letters = getDefaultLabels(space.labels.size() + 1);
  if (!map || space.labels.size() >= ATTN_MAX_RANK || repeatsLabel(own) ||
      repeatsLabel(found.otherAxes) ||
      llvm::any_of(own, [](auto &axis) { return axis.size() != 1; }))
    return std::nullopt;
  Formula read = Formula::of(map.getBody())
                     .withIndices(llvm::map_to_vector(own, [](auto &axis) {
                       return Formula::index(axis.front());
                     }));
  if (!read.getTensor() || llvm::count_if(read.getOperands(), [](auto &x) {
                             return !x.asIndex();
                           }) != 1)
    return std::nullopt;

  found.vectors = map;
  found.table = read.getTensor();
  found.entries = space.labels.size();
  for (auto [subscript, size] :
       llvm::zip(read.getOperands(), shapeOf(found.table))) {
    found.tableAxes.push_back({subscript.asIndex().value_or(found.entries)});
    if (subscript.asIndex())
      continue;
    found.entry = subscript;
    found.position = subscript.getIndices();
    const char *unused = llvm::find_if(letters, [&](char name) {
      return llvm::none_of(space.labels,
                           [&](auto &label) { return label.name == name; });
    });
    space.labels.push_back({*unused, size});
  }
  LabelSet plain = collectLabels(found.tableAxes) & ~bit(found.entries);
  if (repeatsLabel(found.tableAxes) || (plain & found.position) ||
      (plain | found.position) != collectLabels(own))
    return std::nullopt;
  return found;
}

IndexSpace::Axes TableProduct::each(LabelSet set) const {
  IndexSpace::Axes axes;
  for (unsigned label = 0; label < space.labels.size(); ++label)
    if (set & bit(label))
      axes.push_back({label});
  return axes;
}

std::string TableProduct::spell(const IndexSpace::Axes &axes) const {
  std::string letters;
  for (unsigned label : labelsIn(axes))
    letters += space.labels[label].name;
  return letters;
}

/// For each label, its index in an op with one axis for each of `domain`.
SmallVector<Formula>
TableProduct::getIndices(const IndexSpace::Axes &domain) const {
  SmallVector<Formula> indices(space.labels.size(), 0);
  for (auto [number, label] : llvm::enumerate(labelsIn(domain)))
    indices[label] = Formula::index(number);
  return indices;
}

Value TableProduct::einsum(GraphBuilder ops,
                           SmallVector<IndexSpace::Axes, 2> operands,
                           IndexSpace::Axes result, ValueRange tensors) const {
  if (operands.size() == 1 && operands.front() == result)
    return tensors.front();
  IndexSpace step{space.labels, std::move(operands), std::move(result)};
  return orRefuse(
      tensors.size() == 1
          ? ops.rearrange(step.str(), tensors.front(), step.getNeededSizes())
          : ops.einsum(step.str(), tensors, step.getNeededSizes()));
}

/// Whether a subscript comes from a matrix of data, which could name any entry.
static bool isLoaded(const Formula &subscript) {
  SetVector<Value> reached;
  subscript.contains([&](const Formula &part) {
    if (part.getTensor())
      reached.insert(part.getTensor());
    return false;
  });
  for (size_t i = 0; i < reached.size(); ++i)
    if (Operation *op = reached[i].getDefiningOp())
      reached.insert_range(getReadTensors(op));
    else if (typeOf(reached[i]).getRank() > 1)
      return true;
  return false;
}

std::string TableProduct::findObjection(const Analysis &analysis) const {
  LabelSet kept = collectLabels(space.result), had = collectLabels(otherAxes);
  if (analysis.mayBeExcluded(vectors))
    return "some entries are excluded";
  if (analysis.mayBeFaulty(table))
    return "entries that are never read may be faulty";
  if (op->hasAttr(storedHint) || op->hasAttr(orderedHint))
    return "it has a hint";
  if (position & ~kept ? position & ~had
                       : !(position & ~had) || analysis.mayBeExcluded(other) ||
                             analysis.mayBeFaulty(other))
    return "its other operand does not suit";
  // Each row then meets every entry. That is no dearer than the dense scores.
  Shape sizes = getPositions();
  auto isDense = [&](EinsumOp einsum) {
    std::optional<Contraction> product = Contraction::of(einsum);
    auto hasPosition = [&](unsigned side) {
      return llvm::any_of(product->getOwnLabels(side), [&](unsigned label) {
        return llvm::is_contained(ArrayRef(sizes).take_back(2),
                                  product->sizeOf(label));
      });
    };
    return einsum != op && product && analysis.isVirtual(einsum) &&
           hasPosition(0) && hasPosition(1);
  };
  if ((isLoaded(entry) && !space.labels[entries].size.asConstant()) ||
      llvm::none_of(op->getBlock()->getOps<EinsumOp>(), isDense))
    return "the table may have far more entries than each row reads";
  return "";
}

/// Σₜ P[q,t]·table[entry(q,t)] = Σₙ (Σ of P[q,t] where entry(q,t) = n)·table[n]
Value TableProduct::sumByEntry(GraphBuilder ops) const {
  IndexSpace::Axes domain;
  for (unsigned label : labelsIn(otherAxes))
    domain.push_back({label});
  SmallVector<Formula> indices = getIndices(domain);
  Formula own = entry.withIndices(indices);
  const SizeExpr &count = space.labels[entries].size;

  // A scatter would skip a bad subscript. This read of 1 reports it.
  Value ones = orRefuse(ops.map(Shape{count}, 1.0));
  setName(cast<OpResult>(ones), nameOf(table).substr(1));
  Value terms = orRefuse(ops.map(
      spell(domain),
      at(einsum(ops, {otherAxes}, domain, other)) * Formula::read(ones, own),
      labelSizes(spell(domain), space.getShape(domain))));

  LabelSet summed = position & ~collectLabels(space.result);
  IndexSpace::Axes axes = llvm::filter_to_vector(
      domain, [&](auto &axis) { return !(summed & bit(axis.front())); });
  SmallVector<Formula> place = selectAxes(space, axes, indices);
  place.push_back(call("max", call("min", own, count - 1), 0));
  axes.push_back({entries});
  Value sums =
      orRefuse(ops.scatter(spell(domain), terms, space.getShape(axes), place));

  // Garbage in an entry must reach only the rows that read it. It has a product
  // of its own, whose mask the gradient never meets.
  Formula isFinite = equal(at(table) * 0.0, 0.0);
  auto takePart = [&](const Formula &belongs) {
    return orRefuse(ops.map(shapeOf(table), where(belongs, at(table))));
  };
  Value readers =
      orRefuse(ops.mask(spell(axes), sums, call("<>", at(sums), 0)));
  Value garbage = orRefuse(ops.stopGradient(einsum(
      ops, {axes, tableAxes}, space.result, {readers, takePart(!isFinite)})));
  Value clean =
      einsum(ops, {axes, tableAxes}, space.result, {sums, takePart(isFinite)});
  return orRefuse(ops.map(shapeOf(clean), at(clean) + at(garbage)));
}

/// x[q]·table[entry(q,t)] = (x·tableᵀ)[q, entry(q,t)]
Value TableProduct::readByEntry(GraphBuilder ops) const {
  LabelSet had = collectLabels(otherAxes) | collectLabels(tableAxes);
  IndexSpace::Axes domain, axes;
  for (unsigned label : labelsIn(space.result)) {
    domain.push_back({label});
    if (had & bit(label))
      axes.push_back({label});
  }
  axes.push_back({entries});
  Value products = einsum(ops, {otherAxes, tableAxes}, axes, {other, table});
  SmallVector<Formula> indices = getIndices(domain);
  indices[entries] = entry.withIndices(indices);
  std::string letters = spell(domain);
  Value read = orRefuse(ops.map(
      letters, Formula::read(products, selectAxes(space, axes, indices)),
      labelSizes(letters, space.getShape(domain))));
  return einsum(ops, {domain}, space.result, read);
}

Value TableProduct::build() const {
  OpBuilder builder(op);
  GraphBuilder ops(
      builder, withNames(op.getLoc(), {nameOf(op).substr(1) + ".by_entry"}));
  return position & ~collectLabels(space.result) ? sumByEntry(ops)
                                                 : readByEntry(ops);
}

LogicalResult contractTables(GraphOp graph) try {
  Analysis analysis(graph);
  SmallVector<std::pair<EinsumOp, unsigned>> chosen;
  for (EinsumOp op : graph.getBlock().getOps<EinsumOp>()) {
    if (op.getInputs().size() != 2 || !Contraction::of(op))
      continue;
    for (unsigned operand : {1, 0}) {
      std::optional<TableProduct> product = TableProduct::match(op, operand);
      if (!product || !analysis.lengths.arePairedIn(product->getPositions()))
        continue;
      std::string what = "a product with the table " + nameOf(product->table);
      if (std::string why = product->findObjection(analysis); !why.empty()) {
        noteDeclined(op, what, why);
        continue;
      }
      noteRewrite(op, "becomes " + what);
      chosen.emplace_back(op, operand);
      break;
    }
  }
  // Backwards, so that each still has the operands that were matched.
  for (auto [op, operand] : llvm::reverse(chosen)) {
    Value result = TableProduct::match(op, operand)->build();
    result.setLoc(op.getLoc());
    op.replaceAllUsesWith(result);
    op.erase();
  }
  return success();
} catch (const Refusal &) {
  return failure();
}

} // namespace attn::graph
