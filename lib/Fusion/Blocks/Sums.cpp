// Sums whose terms are spread over the trips of a loop.
//
// A back end may run a sweep's stores twice, so they cannot add. The sweep
// stores what it finds for one trip, and a loop merges that into the sums so
// far. What the sweep did with its sums happens after the last trip.

#include "Fusion/Blocks/Blocks.h"

#include "Codegen/Math.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using attn::kernel::AccumulateOp;

namespace attn::fusion {
namespace {

/// One result of the `accumulate`.
struct State {
  Value result;
  /// The numbers of the axes that it varies along.
  SmallVector<unsigned> axes;
  /// For one trip, and for all so far.
  Value partial = {}, running = {};
  /// A store of just this result, whose target serves as `running`.
  kernel::StoreOp store = {};
};

class SumKeeper {
public:
  SumKeeper(Function &function, Operation *whole, Operation *part,
            ArrayRef<Stretch> stretches)
      : function(function), whole(whole), part(part), stretches(stretches),
        sum(this->whole.getOps<AccumulateOp>().front()),
        summary(function.getSummary(part)) {}

  void run();

private:
  SmallVector<unsigned> findAxes(bool isWide) const;
  State describe(Value result);
  Value allocate(const State &state, Operation *kernel, StringRef what);
  void addAxes(KernelBuilder &loop, ArrayRef<unsigned> axes, Operation *sized,
               IRMapping &mapping) const;
  Value copy(Emitter &b, Value value, IRMapping &mapping) const;
  SmallVector<Value> select(const State &state, const IRMapping &axes) const;
  SmallVector<Value> locate(Emitter &b, const State &state,
                            IRMapping &positions) const;
  void merge(ArrayRef<State> group);
  void finish(kernel::StoreOp store);

  Function &function;
  kernel::AxisInfo whole, part;
  ArrayRef<Stretch> stretches;
  AccumulateOp sum;
  KernelSummary summary;
  SmallVector<State, 0> states;
};

} // namespace

Value SumKeeper::allocate(const State &state, Operation *kernel,
                          StringRef what) {
  Temporary temporary{(what + " of ").str() + (summary.fused.empty()
                                                   ? "a sum"
                                                   : summary.fused.back()),
                      {},
                      "its terms come in blocks"};
  SmallVector<Value> extents;
  for (unsigned axis : state.axes) {
    temporary.shape.push_back(summary.axes[axis].size);
    extents.push_back(kernel->getOperand(axis));
  }
  return function.allocate(temporary, function.getRealType(), extents).memref;
}

/// The numbers of the batch and the rows, and if `isWide` of the width.
SmallVector<unsigned> SumKeeper::findAxes(bool isWide) const {
  SmallVector<unsigned> axes;
  for (BlockArgument axis : whole.getBody().getArguments())
    if (Role role = whole.getRole(axis);
        role <= Role::Row || (role == Role::Width && isWide))
      axes.push_back(axis.getArgNumber());
  return axes;
}

State SumKeeper::describe(Value result) {
  State state{result, findAxes(result == sum.getWeighted())};
  state.partial = allocate(state, part.getKernel(), "part");
  for (Operation *user : result.getUsers())
    if (auto store = dyn_cast<kernel::StoreOp>(user);
        store && !store.getGuard()) {
      state.store = store;
      state.running = store.getMemref();
      return state;
    }
  state.running = allocate(state, whole.getKernel(), "sum");
  return state;
}

void SumKeeper::addAxes(KernelBuilder &loop, ArrayRef<unsigned> axes,
                        Operation *sized, IRMapping &mapping) const {
  for (unsigned axis : axes)
    mapping.map(whole.getBody().getArgument(axis),
                loop.addAxis(Role::Batch, summary.axes[axis].size,
                             summary.axes[axis].label,
                             sized->getOperand(axis)));
}

/// Computes a value of the whole kernel in another.
Value SumKeeper::copy(Emitter &b, Value value, IRMapping &mapping) const {
  DenseSet<Operation *> needed;
  whole.walkBack(value, [&](Value piece) {
    return !mapping.contains(piece) &&
           needed.insert(piece.getDefiningOp()).second;
  });
  for (Operation &op : whole.getBody())
    if (needed.contains(&op))
      b.clone(op, mapping);
  return mapping.lookupOrDefault(value);
}

SmallVector<Value> SumKeeper::select(const State &state,
                                     const IRMapping &axes) const {
  return llvm::map_to_vector(state.axes, [&](unsigned axis) {
    return axes.lookup(Value(whole.getBody().getArgument(axis)));
  });
}

/// The subscripts of `state.running`.
SmallVector<Value> SumKeeper::locate(Emitter &b, const State &state,
                                     IRMapping &positions) const {
  if (kernel::StoreOp store = state.store)
    return llvm::map_to_vector(store.getIndices(), [&](Value index) {
      return copy(b, index, positions);
    });
  return select(state, positions);
}

/// For states with the same axes.
void SumKeeper::merge(ArrayRef<State> group) {
  KernelBuilder loop(function, Form::Loop, sum.getLoc());
  Emitter &b = loop.b;
  IRMapping axes, positions;
  addAxes(loop, group.front().axes, part.getKernel(), axes);
  auto here = [&](const Expr &x) { return x.getValue() ? b(x.getValue()) : x; };
  Expr isOwn = true, isLater = false;
  for (auto [axis, its] :
       llvm::zip(whole.getBody().getArguments(), stretches)) {
    if (!axes.contains(axis)) {
      if (whole.getRole(axis) == Role::Column)
        isLater = isLater | (here(its.firstOwn) > 0);
      continue;
    }
    Expr position = b(axes.lookup(axis)) + here(its.begin);
    positions.map(axis, position.getValue());
    if (!its.firstOwn.is(0))
      isOwn = isOwn & (position >= here(its.firstOwn));
  }
  Value later = b.value(isLater, b.getI1Type());
  auto load = [&](const State &state) {
    return std::pair(
        b.make<kernel::LoadOp>(state.partial, select(state, axes), Value()),
        b.make<kernel::LoadOp>(state.running, locate(b, state, positions),
                               later));
  };

  bool rescales = sum.getCombiner() == Combiner::Softmax;
  auto [ownMax, oldMax] =
      rescales ? load(*llvm::find_if(
                     states, [&](auto &x) { return x.result == sum.getMax(); }))
               : std::pair<Expr, Expr>();
  for (const State &state : group) {
    auto [own, old] = load(state);
    Expr merged;
    if (state.result == sum.getMax())
      merged = max(own, old);
    else if (rescales)
      merged = own * softmaxWeight(b, ownMax, max(ownMax, oldMax)) +
               old * softmaxWeight(b, oldMax, max(ownMax, oldMax));
    else
      merged = own + old;
    b.emit<kernel::StoreOp>(attn::select(b(later), merged, own), state.running,
                            locate(b, state, positions),
                            isOwn.is(true) ? Value() : isOwn.getValue());
  }
  loop.finish();
  Operation *merging = loop.axes.getKernel();
  function.getSummary(merging).loop = summary.loop;
  merging->moveBefore(part.getKernel()->getBlock()->getTerminator());
}

void SumKeeper::finish(kernel::StoreOp store) {
  KernelBuilder loop(function, Form::Loop, sum.getLoc());
  bool isWide = whole.of(store->getOperands()) & whole.of(Role::Width);
  SmallVector<unsigned> axes = findAxes(isWide);
  IRMapping mapping;
  addAxes(loop, axes, whole.getKernel(), mapping);
  for (const State &state : states)
    if (state.axes.size() <= axes.size())
      mapping.map(state.result, kernel::LoadOp::create(
                                    loop.b, state.running,
                                    locate(loop.b, state, mapping), Value())
                                    .getResult());
  for (Value operand : store->getOperands())
    copy(loop.b, operand, mapping);
  loop.b.clone(*store, mapping);
  loop.finish();
}

void SumKeeper::run() {
  // The maximum comes last, since the others need it as it was.
  for (Value result : {sum.getWeighted(), sum.getTotal(), sum.getMax()})
    if (!result.use_empty() ||
        (result == sum.getMax() && sum.getCombiner() == Combiner::Softmax))
      states.push_back(describe(result));

  for (auto [write, memref] : getWrites(part.getKernel()))
    write->erase();
  AccumulateOp partSum = part.getOps<AccumulateOp>().front();
  IRMapping axes;
  axes.map(whole.getBody().getArguments(), part.getBody().getArguments());
  auto b = OpBuilder::atBlockEnd(&part.getBody());
  for (const State &state : states)
    kernel::StoreOp::create(
        b, sum.getLoc(),
        partSum->getResult(cast<OpResult>(state.result).getResultNumber()),
        state.partial, select(state, axes), Value());
  eraseDeadCode(part.getKernel());

  for (ArrayRef<State> rest = states; !rest.empty();) {
    ArrayRef<State> group = rest.take_while(
        [&](const State &state) { return state.axes == rest.front().axes; });
    merge(group);
    rest = rest.drop_front(group.size());
  }
  for (kernel::StoreOp store : whole.getOps<kernel::StoreOp>())
    if (llvm::none_of(states, [&](auto &x) { return x.store == store; }))
      finish(store);
}

void sumAcrossTrips(Function &function, Operation *whole, Operation *part,
                    ArrayRef<Stretch> stretches) {
  SumKeeper(function, whole, part, stretches).run();
}

} // namespace attn::fusion
