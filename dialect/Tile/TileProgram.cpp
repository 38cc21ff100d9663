#include "Tile/TileProgram.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace attn::tile {

using kernel::Role;

SmallVector<Value> Predicates::getAll() const {
  SmallVector<Value> all(live.begin(), live.end());
  if (unfilled)
    all.push_back(unfilled);
  return all;
}

static Operation *findOwner(kernel::SweepOp sweep) {
  auto found = llvm::find_if(*sweep.getBody(), llvm::IsaPred<WalkOp, MergeOp>);
  return found == sweep.getBody()->end() ? nullptr : &*found;
}

bool isTiled(kernel::SweepOp sweep) { return findOwner(sweep); }

/// The rules of a state that depend on what its values vary along.
static const char *findFault(const TileProgram &program, const Reduction &sum) {
  const kernel::AxisInfo &axes = program.axes;
  if (!axes.haveRole(sum.width, Role::Width))
    return "must have a state's width along width axes";
  if (!program.walk)
    return nullptr;
  if (sum.values ? axes.varies(sum.values, sum.getKeptRole()) : sum.isWide())
    return "must sum a width by a product, of weights and of values that all "
           "rows share";
  if (sum.isPivot && llvm::any_of(sum.before.getUsers(), [&](Operation *op) {
        return op->isBeforeInBlock(sum.after.getDefiningOp());
      }))
    return "must update a pivot before it reads it";
  if (sum.rescale && llvm::none_of(program.steps, [&](const Step &step) {
        return llvm::is_contained(step.rowValues, sum.rescale);
      }))
    return "must rescale a state by a factor that follows from the pivots";
  for (const Reduction &read : program.reductions)
    if ((read.isPivot ? &read > &sum : &read != &sum) &&
        axes.anyBehind(sum.merged, [&](Value part) {
          return part == read.own || part == read.other;
        }))
      return "must merge a state from itself and the pivots before it";
  return nullptr;
}

static const char *findFault(kernel::SweepOp sweep) {
  if (!isTiled(sweep))
    return "has no tile program; run attn-tile first";
  kernel::AxisInfo axes(sweep);
  if (axes.getOps<WalkOp>().size() + axes.getOps<MergeOp>().size() > 1 ||
      axes.getOps<SkipOp>().size() > 1)
    return "has more than one walk or tile.skip";
  TileProgram program(sweep);
  if (program.needsFills && !program.predicates.unfilled)
    return "has a tile.redo for fills that it does not skip";
  for (ContractOp product : program.products)
    if (!axes.haveRole(product.getDepth(), Role::Depth) ||
        axes.varies(product.getLhs(), Role::Column) ||
        axes.varies(product.getRhs(), Role::Row))
      return "must contract a row operand with a column operand, over a depth";
  for (const Reduction &sum : program.reductions)
    if (const char *fault = findFault(program, sum))
      return fault;
  return nullptr;
}

LogicalResult checkIsTiled(Operation *op) {
  auto sweep = dyn_cast<kernel::SweepOp>(op);
  const char *fault = sweep ? findFault(sweep) : nullptr;
  return fault ? op->emitOpError(fault) : success();
}

LogicalResult checkIsWhole(Operation *op) {
  if (isa<kernel::SweepOp>(op) && kernel::AxisInfo(op).of(Role::Part))
    return op->emitOpError(
        "has parts; run attn-split-columns later, if at all");
  return checkIsTiled(op);
}

LogicalResult checkSumsColumns(kernel::SweepOp sweep) {
  if (llvm::any_of(sweep.getOps<InitOp>(), std::mem_fn(&InitOp::getTransposed)))
    return sweep.emitOpError("sums over its rows, which only the CPU does; "
                             "give attn-merge-sweeps same-rows");
  return checkIsWhole(sweep);
}

TileProgram::TileProgram(kernel::SweepOp sweep) : axes(sweep) {
  Operation *owner = findOwner(sweep);
  assert(owner && "attn-tile must come first");
  walk = dyn_cast<WalkOp>(owner);
  for (unsigned number = 0; number < owner->getNumResults(); ++number)
    addReduction(owner, number);
  for (Operation *op : axes.getOps()) {
    auto contraction = dyn_cast<ContractOp>(op);
    if (walk && contraction && !contraction.getState()) {
      products.push_back(contraction);
    } else if (auto skip = dyn_cast<SkipOp>(op)) {
      predicates = {skip.getLive(), skip.getUnfilled()};
      needsProducts = skip.getProducts();
    } else if (auto redo = dyn_cast<RedoOp>(op)) {
      if (auto sum = dyn_cast_if_present<OpResult>(Value(redo.getSum())))
        reductions[sum.getResultNumber()].redo = redo;
      else
        needsFills = redo.getCondition();
    } else if (isa<kernel::StoreOp>(op) && op->getParentOp() != owner) {
      addStore(cast<kernel::StoreOp>(op));
    } else if (kernel::isEffect(op)) {
      effects.push_back(op);
    }
  }
  if (walk)
    findSteps();
}

void TileProgram::addReduction(Operation *owner, unsigned number) {
  Reduction &sum = reductions.emplace_back();
  auto init = owner->getOperand(number).getDefiningOp<InitOp>();
  sum.identity = init.getValue().convertToDouble();
  sum.width = init.getWidth();
  sum.isTransposed = init.getTransposed();
  sum.result = owner->getResult(number);

  Block &merge = owner->getRegions().back().front();
  unsigned ofOther = owner->getNumResults() + number;
  sum.own = merge.getArgument(number);
  sum.other = merge.getArgument(ofOther);
  sum.merged = merge.back().getOperand(number);
  if (!walk) {
    sum.term = owner->getOperand(ofOther);
    return;
  }

  Block &update = walk.getUpdate().front();
  sum.before = update.getArgument(number);
  sum.after = update.back().getOperand(number);
  sum.isPivot = !sum.before.hasOneUse() || !sum.after.hasOneUse();
  if (auto reduce = sum.after.getDefiningOp<ReduceOp>()) {
    sum.kind = reduce.getKind();
    sum.term = reduce.getTerm();
    sum.rescale = reduce.getRescale();
    return;
  }
  sum.contraction = sum.after.getDefiningOp<ContractOp>();
  sum.term = sum.contraction.getLhs();
  sum.values = sum.contraction.getRhs();
  sum.rescale = sum.contraction.getRescale();
  sum.where = sum.contraction.getWhere();
}

void TileProgram::findSteps() {
  // How many steps must be done before a value is known.
  DenseMap<Value, unsigned> ready;
  SetVector<Value> ofRows;
  steps.emplace_back();
  for (Operation &op : walk.getUpdate().front()) {
    if (op.getNumResults() == 0)
      continue;
    Value value = op.getResult(0);
    unsigned step = 0;
    for (Value operand : op.getOperands())
      step = std::max(step, ready.lookup(operand));
    steps.resize(std::max<size_t>(steps.size(), step + 1));

    auto *sum =
        llvm::find_if(reductions, [&](auto &x) { return x.after == value; });
    if (sum != reductions.end()) {
      steps[step].reductions.push_back(sum);
      for (Value state : {sum->before, sum->after}) {
        ready[state] = step + 1;
        derived.insert(state);
        ofRows.insert(state);
      }
      continue;
    }
    ready[value] = step;
    if (isa<StageOp>(op))
      steps[step].stages.push_back(value);
    else if (llvm::none_of(op.getOperands(),
                           [&](Value x) { return derived.contains(x); }))
      continue;
    derived.insert(value);
    if (!isa<StageOp>(op) && llvm::all_of(op.getOperands(), [&](Value x) {
          return ofRows.contains(x) ||
                 (!derived.contains(x) && axes.isUniform(x));
        }))
      ofRows.insert(value);
  }

  // The states themselves are gone by then, as they are updated in place.
  for (Value value : ofRows)
    if (llvm::any_of(value.getUsers(), [&](Operation *user) {
          if (isa<ReduceOp, ContractOp>(user))
            return llvm::any_of(reductions,
                                [&](auto &x) { return x.rescale == value; });
          return user->getNumResults() > 0 &&
                 (!ofRows.contains(user->getResult(0)) ||
                  ready.lookup(user->getResult(0)) > ready.lookup(value));
        }))
      steps[ready.lookup(value) - 1].rowValues.push_back(value);

  for (Step &step : steps) {
    SmallVector<Value> roots;
    for (Value stage : step.stages)
      roots.push_back(stage.getDefiningOp<StageOp>().getValue());
    for (const Reduction *sum : step.reductions)
      roots.push_back(sum->term);
    step.inputs = findInputs(roots);
  }
}

SmallVector<Value> TileProgram::findInputs(ValueRange roots) const {
  SmallVector<Value> inputs;
  axes.walkBack(roots, [&](Value part) {
    if (derived.contains(part))
      return !isa_and_nonnull<StageOp, ReduceOp>(part.getDefiningOp());
    inputs.push_back(part);
    return false;
  });
  return inputs;
}

SmallVector<Value> TileProgram::getInputs() const {
  SmallVector<Value> inputs;
  for (const Step &step : steps)
    inputs.append(step.inputs);
  for (Operation *effect : effects)
    inputs.append(findInputs(effect->getOperands()));
  return inputs;
}

Value TileProgram::getIfFull(Value value) const {
  if (auto stage = value.getDefiningOp<StageOp>())
    return getIfFull(stage.getValue());
  auto choice = value.getDefiningOp<arith::SelectOp>();
  return choice &&
                 llvm::is_contained(predicates.getAll(), choice.getCondition())
             ? getIfFull(choice.getTrueValue())
             : value;
}

void TileProgram::addStore(kernel::StoreOp store) {
  Output wanted{nullptr, Role::Row};
  axes.walkBack(store->getOperands(), [&](Value part) {
    bool isResult = false;
    for (const Reduction &sum : reductions) {
      if (part == sum.result) {
        isResult = true;
        wanted.role = sum.getKeptRole();
      }
      if (sum.isWide() &&
          (part == sum.result || llvm::is_contained(sum.width, part)))
        wanted.wide = &sum;
    }
    return !isResult;
  });
  Output *output = llvm::find_if(outputs, [&](const Output &its) {
    return its.wide == wanted.wide && its.role == wanted.role;
  });
  if (output == outputs.end())
    output = &outputs.emplace_back(wanted);
  auto branch = dyn_cast<scf::IfOp>(store->getParentOp());
  if (branch)
    isWhole = branch.getCondition();
  (branch && store->getBlock() == branch.elseBlock() ? output->ofPart
                                                     : output->ofWhole)
      .push_back(store);
}

} // namespace attn::tile
