// linalg.generic, unrolled over the elements that a thread holds. An op of the
// body is repeated only along the loops that it depends on, and a reduction
// goes through the thread's registers first and then across lanes.

#include "GPU/Distribute/Lowering.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace attn::gpu {
namespace {

/// The lanes that share a row of a product.
constexpr int64_t quad = 4;

/// An op's operands, and what its regions use from outside.
SetVector<Value> getInputs(Operation *op) {
  SetVector<Value> inputs(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), inputs);
  return inputs;
}

class Unroller {
public:
  Unroller(Emitter &b, Registers &registers, linalg::GenericOp op);
  void emit();

private:
  using Key = std::tuple<Value, int64_t, int64_t>;

  void emitElements(ArrayRef<Offset> offsets);
  void emitEffect(Operation *effect, Offset first);
  bool canWiden(simt::StoreOp store);
  void storeWidened(simt::StoreOp store, Offset first);
  void write(OpOperand &output, int64_t number, Offset first);
  void reduce(OpOperand &output, ArrayRef<Offset> offsets);

  /// The value that `value` has at one of this thread's elements.
  Value get(Value value, Offset at);
  Expr getGuard(Value guard, Offset at) {
    return guard ? b(get(guard, at)) : true;
  }
  /// Along a row, all that differs is a constant in the instruction.
  Expr getAddress(auto access, Type element, Offset at) {
    if (!access.getInRows())
      return b(get(access.getAddress(), at));
    return b(get(access.getAddress(), {at[0], 0})) +
           at[1] * element.getIntOrFloatBitWidth() / 8;
  }
  SmallVector<Value> getRun(Value value, Offset first, int64_t count);
  void compute(Value value, Offset at);
  Operation *clone(Operation *source, Offset at);
  void read(BlockArgument argument, Offset at);
  void define(Value value, Offset first, ArrayRef<Value> elements);

  /// What a value varies along. The first two are the loops.
  enum Dependence : unsigned { Rows = 1, Columns = 2, Runs = 4 };
  unsigned loopsOf(Value value);
  Key keyOf(Value value, Offset at) {
    unsigned loops = loopsOf(value);
    return {value, loops & Rows ? at[0] : 0,
            loops & Columns ? at[1]
            : loops & Runs  ? startOfRun(at)[1]
                            : 0};
  }
  Offset startOfRun(Offset at) const { return {at[0], at[1] / run * run}; }
  int64_t registerOf(OpOperand &operand, Offset at);
  Expr sharedAddress(OpOperand &operand, Offset at);
  Value getYielded(OpOperand &output) {
    return op.getMatchingYieldValue(&output)->get();
  }

  Emitter &b;
  Registers &registers;
  linalg::GenericOp op;
  SmallVector<AffineMap> maps;
  simt::RegistersAttr layout;
  int64_t run = 1;
  ThreadOffset thread;
  Expr isOwner;
  DenseMap<Key, Value> known;
  DenseMap<Value, unsigned> loops;
  DenseMap<Value, Expr> located;
};

Unroller::Unroller(Emitter &b, Registers &registers, linalg::GenericOp op)
    : b(b), registers(registers), op(op), maps(op.getIndexingMapsArray()) {
  for (auto [operand, map] : llvm::zip(op->getOperands(), maps))
    if (!layout && map.isIdentity())
      layout = simt::getLayout<simt::RegistersAttr>(operand);
  run = layout.getRun();
  thread = getThreadOffset(b, layout);
  isOwner = isFirstHolder(b, layout);
}

unsigned Unroller::loopsOf(Value value) {
  if (value.getParentBlock() != op.getBody())
    return 0;
  if (auto found = loops.find(value); found != loops.end())
    return found->second;
  unsigned set = 0;
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    for (unsigned loop : {0, 1})
      if (maps[argument.getArgNumber()].isFunctionOfDim(loop))
        set |= 1 << loop;
  } else if (auto position = value.getDefiningOp<simt::PositionOp>()) {
    set = position.getOfRun() ? Runs : 1 << position.getDimension();
  } else {
    for (Value operand : getInputs(value.getDefiningOp()))
      set |= loopsOf(operand);
  }
  return loops[value] = set;
}

Value Unroller::get(Value value, Offset at) {
  if (value.getParentBlock() != op.getBody())
    return value;
  Key key = keyOf(value, at);
  if (!known.contains(key))
    compute(value, at);
  return known.at(key);
}

SmallVector<Value> Unroller::getRun(Value value, Offset first, int64_t count) {
  return llvm::map_to_vector(llvm::seq(count), [&](int64_t i) {
    return get(value, {first[0], first[1] + i});
  });
}

void Unroller::define(Value value, Offset first, ArrayRef<Value> elements) {
  for (Value element : elements) {
    known[keyOf(value, first)] = element;
    ++first[1];
  }
}

int64_t Unroller::registerOf(OpOperand &operand, Offset at) {
  SmallVector<int64_t, 4> own = maps[operand.getOperandNumber()].compose(at);
  SmallVector<Offset> offsets =
      simt::getLayout<simt::RegistersAttr>(operand.get()).getRegisterOffsets();
  return llvm::find(offsets, Offset{own[0], own[1]}) - offsets.begin();
}

Expr Unroller::sharedAddress(OpOperand &operand, Offset at) {
  SharedTile tile(b, operand.get());
  ThreadOffset own = thread;
  for (int loop : {0, 1})
    if (!maps[operand.getOperandNumber()].isFunctionOfDim(loop)) {
      own[loop] = 0;
      at[loop] = 0;
    }
  auto [place, isNew] = located.try_emplace(operand.get());
  if (isNew)
    place->second = tile.locate(own);
  return tile.address(place->second, at);
}

void Unroller::read(BlockArgument argument, Offset at) {
  OpOperand &operand = op->getOpOperand(argument.getArgNumber());
  if (simt::getLayout<simt::RegistersAttr>(operand.get()))
    return define(argument, at,
                  registers.get(operand.get(), registerOf(operand, at)));
  Type type =
      run > 1 ? VectorType::get(run, argument.getType()) : argument.getType();
  Expr loaded = loadShared(sharedAddress(operand, startOfRun(at)), type);
  define(argument, startOfRun(at), toElements(b, loaded.getValue()));
}

Operation *Unroller::clone(Operation *source, Offset at) {
  IRMapping mapping;
  for (Value input : getInputs(source))
    mapping.map(input, get(input, at));
  return b.clone(*source, mapping);
}

void Unroller::compute(Value value, Offset at) {
  if (auto argument = dyn_cast<BlockArgument>(value))
    return read(argument, at);
  Operation *source = value.getDefiningOp();
  if (auto position = dyn_cast<simt::PositionOp>(source)) {
    uint64_t loop = position.getDimension();
    if (position.getOfRun())
      at = startOfRun(at);
    // All elements share the first sum.
    if (at[loop] == 0)
      return define(
          value, at,
          (b(get(position.getBegin(), at)) + thread[loop]).getValue());
    Value first = get(value, {});
    return define(
        value, at,
        b.createOrFold<arith::AddIOp>(first, b.value(at[loop], first.getType()),
                                      arith::IntegerOverflowFlags::nsw));
  }
  if (auto load = dyn_cast<simt::LoadOp>(source)) {
    if (load.getInRuns())
      at = startOfRun(at);
    Expr address = getAddress(load, load.getType(), at);
    return define(value, at,
                  loadRun(address, getGuard(load.getGuard(), at),
                          load.getType(), load.getInRuns() ? run : 1));
  }
  Operation *copy = clone(source, at);
  for (auto [result, element] :
       llvm::zip(source->getResults(), copy->getResults()))
    known[keyOf(result, at)] = element;
}

/// Whether a store's runs are single words of a product's layout.
bool Unroller::canWiden(simt::StoreOp store) {
  return store.getInRuns() && store.getInRows() && run == 2 &&
         store.getValue().getType().getIntOrFloatBitWidth() == 16 &&
         layout.getThreads()[0] == simt::Digit{quad, {0, run}} &&
         layout.getShape()[1] % (quad * quad * run) == 0 &&
         (!store.getGuard() || loopsOf(store.getGuard()) <= Rows);
}

/// Four lanes exchange four words each, so that each has 16 bytes in a row.
/// Narrower stores would write each sector of memory twice.
void Unroller::storeWidened(simt::StoreOp store, Offset first) {
  if (first[1] % (quad * quad * run) != 0)
    return;
  std::array<Expr, quad> words;
  for (int64_t i = 0; i < quad; ++i)
    words[i] = b(LLVM::BitcastOp::create(
        b, b.getI32Type(),
        toVector(b, getRun(store.getValue(),
                           {first[0], first[1] + i * quad * run}, run))));
  Expr lane = laneNumber(b) % quad;
  for (int64_t bit : {1, 2}) {
    Expr isLow = equal(lane & bit, 0);
    for (int64_t low : {int64_t{0}, 3 - bit}) {
      Expr &x = words[low], &y = words[low + bit];
      Expr taken = shuffleXor(select(isLow, y, x), bit);
      x = select(isLow, x, taken);
      y = select(isLow, taken, y);
    }
  }
  Expr address = getAddress(store, store.getValue().getType(), first);
  storeRun(
      address + b.indexCast(lane * (16 - 4), address.getType()),
      getGuard(store.getGuard(), first),
      llvm::map_to_vector(words, [](const Expr &x) { return x.getValue(); }),
      /*adds=*/false);
}

void Unroller::emitEffect(Operation *effect, Offset first) {
  auto store = dyn_cast<simt::StoreOp>(effect);
  if (store && canWiden(store))
    return storeWidened(store, first);
  int64_t count = store && store.getInRuns() ? run : 1;
  for (Offset at = first; at[1] < first[1] + run; at[1] += count) {
    if (store) {
      SmallVector<Value> elements = getRun(store.getValue(), at, count);
      Expr address = getAddress(store, store.getValue().getType(), at);
      storeRun(address, getGuard(store.getGuard(), at) & isOwner, elements,
               store.getAdds());
      continue;
    }
    clone(effect, at);
  }
}

void Unroller::write(OpOperand &output, int64_t number, Offset first) {
  Value yielded = getYielded(output);
  if (simt::getLayout<simt::RegistersAttr>(output.get()))
    return registers.setElements(output.get(), number,
                                 getRun(yielded, first, run));
  Expr address = sharedAddress(output, first);
  if (auto fetch = yielded.getDefiningOp<simt::FetchOp>()) {
    Expr from = b(get(fetch.getAddress(), first));
    Expr bytes = b(get(fetch.getCount(), first)) *
                 (yielded.getType().getIntOrFloatBitWidth() / 8);
    return b.ifThen(isOwner, [&] { fetchRun(address, from, bytes); });
  }
  Expr elements = b(toVector(b, getRun(yielded, first, run)));
  b.ifThen(isOwner, [&] { storeShared(address, elements); });
}

/// An output without a layout is a scalar, and each warp has its own result.
void Unroller::reduce(OpOperand &output, ArrayRef<Offset> offsets) {
  Operation *combiner = getYielded(output).getDefiningOp();
  auto combine = [&](Value x, Value y) { return b.repeat(combiner, {x, y}); };
  Value tile = output.get();
  auto own = simt::getLayout<simt::RegistersAttr>(tile);
  std::map<int64_t, SmallVector<Value>> terms;
  for (Offset at : offsets)
    terms[own ? registerOf(output, at) : 0].push_back(
        get(combiner->getOperand(1), at));

  for (auto &[number, list] : terms) {
    // A few chains hide the latency, and hold few registers.
    constexpr size_t chains = 2;
    for (size_t i = chains; i < list.size(); ++i)
      list[i % chains] = combine(list[i % chains], list[i]);
    Value result = list.size() > 1 ? combine(list[0], list[1]) : list[0];

    int64_t lanes = 1;
    bool votes =
        !own && isa<arith::OrIOp>(combiner) && result.getType().isInteger(1);
    for (auto [i, digit] : llvm::enumerate(layout.getThreads())) {
      bool isReduced =
          !digit.isCopy() && (!own || own.getThreads()[i].isCopy());
      int64_t next = std::min(lanes * digit.size, warpSize);
      for (; lanes < next; lanes *= 2)
        if (isReduced && !votes)
          result = combine(result, shuffleXor(b(result), lanes).getValue());
    }
    if (votes)
      result = anyLane(b(result)).getValue();
    if (own)
      registers.set(tile, number, combine(registers.get(tile, number), result));
    else
      memref::StoreOp::create(
          b, combine(memref::LoadOp::create(b, tile), result), tile);
  }
}

void Unroller::emitElements(ArrayRef<Offset> offsets) {
  SmallVector<OpOperand *> written, reduced;
  for (OpOperand &output : op.getDpsInitsMutable())
    (maps[output.getOperandNumber()].isIdentity() ? written : reduced)
        .push_back(&output);

  for (int64_t number = 0; number < std::ssize(offsets); number += run) {
    Offset first = offsets[number];
    // All that an element needs is read before any of it is overwritten.
    for (OpOperand *output : written)
      if (simt::getLayout<simt::RegistersAttr>(output->get()))
        getRun(getYielded(*output), first, run);
    for (OpOperand *output : reduced)
      getRun(getYielded(*output).getDefiningOp()->getOperand(1), first, run);
    for (Operation &effect : op.getBody()->without_terminator())
      if (effect.getNumResults() == 0)
        emitEffect(&effect, first);
    for (OpOperand *output : written)
      write(*output, number, first);
  }
  for (OpOperand *output : reduced)
    reduce(*output, offsets);
}

void Unroller::emit() {
  SmallVector<Offset> offsets = layout.getRegisterOffsets();
  if (!op->hasAttr(simt::rolledName) || std::ssize(offsets) == run)
    return emitElements(offsets);
  simt::Digit last = layout.getRegisters().back();
  b.forRange(0, b.constant(last.size, b.getI32Type()), 1,
             [&](const Expr &trip) { // Or ptxas would undo the saving.
               assembly(b, R"(.pragma "nounroll";)", "", {});
               for (int loop : {0, 1})
                 thread[loop] = thread[loop] + trip * last.step[loop];
               emitElements(
                   ArrayRef(offsets).take_front(offsets.size() / last.size));
             });
}

} // namespace

void distribute(Emitter &b, Registers &registers, linalg::GenericOp op) {
  Unroller(b, registers, op).emit();
}

} // namespace attn::gpu
