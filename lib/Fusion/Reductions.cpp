// The kernels of contractions, softmax statistics and scans.

#include "Fusion/Fuser.h"
#include "Kernel/KernelOps.h"

using namespace mlir;
using namespace attn::graph;

namespace attn::fusion {

using kernel::Combiner;
using Form = KernelBuilder::Form;

static kernel::AccumulateOp accumulate(KernelBuilder &kernel, Combiner combiner,
                                       const Element &term, Value factor = {},
                                       Value value = {}) {
  Emitter &b = kernel.b;
  Value converted = convert(b, term.value, b.getF32Type()).getValue();
  Value keep = term.live.is(true) ? Value() : b.value(term.live, b.getI1Type());
  return kernel::AccumulateOp::create(b, combiner, converted, keep, factor,
                                      value);
}

/// Builds the sweep of one contraction.
class ContractionKernel {
public:
  ContractionKernel(Fuser &fuser, Inliner &inliner,
                    const Contraction &contraction, const Destination &to)
      : fuser(fuser), analysis(fuser.analysis), inliner(inliner),
        kernel(inliner.kernel), b(inliner.b), contraction(contraction),
        space(contraction.space), to(to), labels(space.labels.size()) {}

  /// Gives what to record once the kernel is known to stay.
  llvm::unique_function<void()> build() {
    weighting = analysis.findWeighting(contraction);
    if (std::optional<unsigned> weights = chooseWeights())
      buildWeightedSum(*weights);
    else if (isMatrixProduct())
      buildProduct();
    else
      buildPlainReduction();
    return std::move(record);
  }

private:
  std::optional<unsigned> chooseWeights() const;
  bool isMatrixProduct() const {
    return contraction.isPair() && !contraction.getOwnLabels(0).empty() &&
           !contraction.getOwnLabels(1).empty() &&
           llvm::none_of(contraction.operands, [&](Value operand) {
             return analysis.mayBeExcluded(operand) && !isAnchorOfItsOwn();
           });
  }
  /// A virtual value on its way to a result has to be a producer.
  bool isAnchorOfItsOwn() const {
    return !to.path.empty() && fuser.mayProduce(contraction.result);
  }

  void addAxes(function_ref<Role(unsigned)> roleOf, bool withColumns = true);
  Indices indicesOf(unsigned operand) const {
    return KernelBuilder::select(space.operands[operand], labels);
  }
  Indices getDestinationIndices();
  void storeResult(const Expr &value);

  void buildProduct();
  void buildPlainReduction();
  void buildWeightedSum(unsigned weights);
  bool buildSoftmaxSum(const Weighting &found, const Element &value);
  void shareTotal(unsigned weights, const Expr &total);
  kernel::Axes::Set outerAxes() const {
    return kernel.axes.of(Role::Batch) | kernel.axes.of(Role::Row);
  }

  Fuser &fuser;
  const Analysis &analysis;
  Inliner &inliner;
  KernelBuilder &kernel;
  Emitter &b;
  const Contraction &contraction;
  const IndexSpace &space;
  const Destination &to;
  Indices labels;
  std::optional<Weighting> weighting;
  llvm::unique_function<void()> record = [] {};
};

/// The operand to compute tile by tile and multiply into the other, if any.
std::optional<unsigned> ContractionKernel::chooseWeights() const {
  if (!contraction.isPair() || isAnchorOfItsOwn())
    return std::nullopt;
  for (unsigned operand : {0, 1}) {
    Value own = contraction.operands[operand];
    Value other = contraction.operands[1 - operand];
    bool hasWidth = !contraction.getOwnLabels(1 - operand).empty();
    if (weighting ? weighting->operand == operand &&
                        (hasWidth || !analysis.isMatrix(other))
                  : (analysis.isMatrix(own) || analysis.mayBeExcluded(own)) &&
                        hasWidth && !analysis.mayBeExcluded(other))
      return operand;
  }
  return std::nullopt;
}

void ContractionKernel::addAxes(function_ref<Role(unsigned)> roleOf,
                                bool withColumns) {
  auto add = [&](unsigned label, Role role) {
    labels[label] = kernel.addAxes(
        role, analysis.getFactors(space, contraction.operands, label),
        space.labels[label].name);
  };
  for (const IndexSpace::Axis &axis : space.result)
    for (unsigned label : axis)
      add(label, roleOf(label));
  if (withColumns)
    for (unsigned label : contraction.summed)
      add(label, Role::Column);
}

Indices ContractionKernel::getDestinationIndices() {
  Indices indices = KernelBuilder::select(space.result, labels);
  Value source = contraction.result;
  for (Value next : to.path) {
    if (auto rearrange = next.getDefiningOp<RearrangeOp>()) {
      IndexSpace its = rearrange.getIndexSpace();
      Indices parts;
      kernel.assignLabels(its, its.operands.front(), indices, parts);
      indices = KernelBuilder::select(its.result, parts);
    } else if (auto map = next.getDefiningOp<MapOp>()) {
      ExtractOp read =
          *llvm::find_if(map.getBody().getOps<ExtractOp>(), [&](ExtractOp x) {
            return x.getTensor() == source && isPermutation(x);
          });
      Indices permuted(indices.size());
      for (auto [subscript, index] : llvm::zip(read.getSubscripts(), indices))
        permuted[cast<BlockArgument>(subscript).getArgNumber()] = index;
      indices = permuted;
    }
    source = next;
  }
  return indices;
}

void ContractionKernel::storeResult(const Expr &value) {
  inliner.define(contraction.result,
                 KernelBuilder::select(space.result, labels), {value});
  Indices indices = getDestinationIndices();
  kernel.store(inliner.getElement(to.tensor, indices), to.buffer, indices);
}

/// A producer and a store.
void ContractionKernel::buildProduct() {
  SmallVector<unsigned> sides[] = {contraction.getOwnLabels(0),
                                   contraction.getOwnLabels(1)};
  addAxes(
      [&](unsigned label) {
        return llvm::is_contained(sides[0], label)   ? Role::Column
               : llvm::is_contained(sides[1], label) ? Role::Row
                                                     : Role::Batch;
      },
      /*withColumns=*/false);
  // The rows take the side that is innermost in the destination.
  Indices indices = getDestinationIndices();
  kernel::Axes &axes = kernel.axes;
  if (!indices.empty() && !indices.back().digits.empty() &&
      axes.varies(indices.back().digits.back().value, Role::Column))
    for (Value axis : axes.getBody().getArguments())
      if (Role role = axes.getRole(axis); role != Role::Batch)
        axes.setRole(axis, role == Role::Row ? Role::Column : Role::Row);
  kernel.store(inliner.getInBody(to.tensor, indices, contraction.result),
               to.buffer, indices);
}

/// Every factor is in the body, and the consumer is a sum or a maximum.
void ContractionKernel::buildPlainReduction() {
  addAxes([](unsigned) { return Role::Row; });
  Element term{b.constant(1, b.getF32Type())};
  for (auto [number, operand] : llvm::enumerate(contraction.operands)) {
    Element factor = inliner.getInBody(operand, indicesOf(number));
    term.value = term.value * convert(b, factor.value, b.getF32Type());
    term.absorb(factor);
  }
  kernel.check(term);
  if (contraction.kind == Reduction::Sum)
    storeResult(b(accumulate(kernel, Combiner::Sum, term).getTotal()));
  else
    storeResult(b(accumulate(kernel, Combiner::Max, term).getMax()));
}

void ContractionKernel::buildWeightedSum(unsigned weights) {
  unsigned values = 1 - weights;
  addAxes([&](unsigned label) {
    if (!contraction.isIn(label, values))
      return Role::Row;
    return contraction.isIn(label, weights) ? Role::Batch : Role::Width;
  });
  Element value =
      inliner.getElement(contraction.operands[values], indicesOf(values));
  value.value =
      select(value.live, convert(b, value.value, b.getF32Type()), 0.0);
  Size width = 1;
  for (unsigned label : contraction.getOwnLabels(values))
    width = width * space.labels[label].size;
  kernel.noteProducts(width);
  if (weighting && buildSoftmaxSum(*weighting, value))
    return;

  Element term =
      inliner.getInBody(contraction.operands[weights], indicesOf(weights));
  Element product = term;
  product.absorb(value);
  kernel.check(product);
  auto sums =
      accumulate(kernel, Combiner::Sum, term, {}, value.value.getValue());
  shareTotal(weights, b(sums.getTotal()));
  storeResult(b(sums.getWeighted()));
}

/// Online softmax, if the contraction sums over just the softmax's axes.
bool ContractionKernel::buildSoftmaxSum(const Weighting &found,
                                        const Element &value) {
  SoftmaxOp softmax = found.getSoftmax();
  unsigned input = found.weights.getResultNumber();
  auto [indices, factor] =
      inliner.follow(found, indicesOf(found.operand), /*wantsFactor=*/true);
  Indices kept = getKeptIndices(softmax, input, indices);
  Indices over = llvm::map_to_vector<4>(
      softmax.getAxes(input),
      [&indices = indices](int64_t axis) { return indices[axis]; });
  if (!kernel.coversExactly(over, kernel.axes.of(Role::Column)) ||
      !kernel.coversExactly(kept, outerAxes()))
    return false;

  Element score = inliner.getInBody(softmax.getInputs()[input], indices);
  kernel.check(score);
  Element product{{}, score.live};
  product.absorb(factor);
  product.absorb(value);
  kernel.check(product);
  kernel.noteFused(found.weights);
  auto sums = accumulate(kernel, Combiner::Softmax, score,
                         factor.value.getValue(), value.value.getValue());
  Expr weighted = b(sums.getWeighted()), max = b(sums.getMax()),
       total = b(sums.getTotal());

  Statistics statistics = fuser.allocateStatistics(softmax, input);
  kernel.store({max}, statistics.max, kept);
  kernel.store({total}, statistics.total, kept);
  bool isJoint = softmax.getInputs().size() > 1;
  SmallVector<Value> written;
  if (Value lse = softmax.getLogSumExp(); lse && !isJoint) {
    Element element{logSumExp(b, max, total)};
    inliner.define(lse, kept, element);
    for (auto [number, output] : llvm::enumerate(fuser.graph.getOutputs())) {
      const Buffer &buffer = fuser.function.getResult(number);
      if (output == lse && !fuser.writtenResults.contains(buffer.memref)) {
        kernel.store(element, buffer, kept);
        written.push_back(buffer.memref);
      }
    }
  }
  storeResult(isJoint ? weighted : weighted * inverseOfTotal(total));

  record = [&fuser = fuser, found, statistics, written, isJoint,
            result = contraction.result] {
    fuser.statistics.try_emplace(found.weights, statistics);
    fuser.writtenResults.insert_range(written);
    if (isJoint)
      fuser.partials.emplace(result.getAsOpaquePointer(), found);
  };
  return true;
}

/// Gives the sum of the weights to an op that would otherwise sweep for it.
void ContractionKernel::shareTotal(unsigned weights, const Expr &total) {
  Value tensor = contraction.operands[weights];
  for (Operation *reader : analysis.getReaders(tensor)) {
    std::optional<Contraction> sum = reader->getNumResults() == 1
                                         ? Contraction::of(reader->getResult(0))
                                         : std::nullopt;
    if (!sum || sum->operands.size() != 1 || sum->kind != Reduction::Sum ||
        !typeOf(sum->result).getComputeType().isF32() ||
        fuser.stored.contains(sum->result))
      continue;
    Indices its;
    kernel.assignLabels(sum->space, sum->space.operands.front(),
                        indicesOf(weights), its);
    Indices kept = KernelBuilder::select(sum->space.result, its);
    if (!kernel.coversExactly(kept, outerAxes()) ||
        !kernel.coversExactly(its, outerAxes() | kernel.axes.of(Role::Column)))
      continue;
    Buffer buffer = fuser.allocateFor(sum->result);
    kernel.store({total}, buffer, kept);
    inliner.define(sum->result, kept, {total});
    record = [&fuser = fuser, result = sum->result, buffer] {
      fuser.stored.try_emplace(result, buffer);
    };
    return;
  }
}

bool Fuser::emitContraction(const Contraction &contraction,
                            const Destination &to) {
  llvm::unique_function<void()> record;
  bool isOutermost = inProgress.insert(contraction.result).second;
  bool emitted =
      emitKernel(Form::Sweep, contraction.result, [&](Inliner &inliner) {
        record = ContractionKernel(*this, inliner, contraction, to).build();
      });
  if (isOutermost)
    inProgress.erase(contraction.result);
  if (emitted)
    record();
  return emitted;
}

/// Emits the first product downstream of `source` that `shares` accepts, for
/// the sake of what its sweep finds along the way.
void Fuser::emitSweepThatShares(
    Value source, function_ref<bool(const Contraction &)> shares) {
  SetVector<Value> reached;
  reached.insert(source);
  for (size_t i = 0; i < reached.size(); ++i) {
    for (Operation *reader : analysis.getReaders(reached[i])) {
      if (isa<RearrangeOp, DropoutOp, MapOp>(reader))
        reached.insert(reader->getResult(0));
      if (!isa<EinsumOp>(reader))
        continue;
      std::optional<Contraction> product =
          Contraction::of(reader->getResult(0));
      if (product && product->isPair() &&
          !analysis.isVirtual(product->result) &&
          !inProgress.contains(product->result) && shares(*product)) {
        getStored(product->result);
        return;
      }
    }
  }
}

Statistics Fuser::allocateStatistics(SoftmaxOp op, unsigned input) {
  Shape shape;
  for (auto [axis, size] : llvm::enumerate(shapeOf(op.getInputs()[input])))
    if (!llvm::is_contained(op.getAxes(input), static_cast<int64_t>(axis)))
      shape.push_back(size);
  std::string name = nameOf(op.getResult(input));
  return {function.allocate("max of " + name, shape, DType::F32),
          function.allocate("total of " + name, shape, DType::F32)};
}

Statistics Fuser::getStatistics(SoftmaxOp op, unsigned input) {
  Value weights = op.getResult(input);
  if (!statistics.contains(weights))
    emitSweepThatShares(weights, [&](const Contraction &product) {
      std::optional<Weighting> weighting = analysis.findWeighting(product);
      return weighting && weighting->weights == weights;
    });
  if (auto found = statistics.find(weights); found != statistics.end())
    return found->second;

  Statistics buffers = allocateStatistics(op, input);
  Value scores = op.getInputs()[input];
  emitKernel(Form::Sweep, weights, [&](Inliner &inliner) {
    KernelBuilder &kernel = inliner.kernel;
    Indices indices = addAxesOf(kernel, scores, [&](int64_t axis) {
      return llvm::is_contained(op.getAxes(input), axis) ? Role::Column
                                                         : Role::Row;
    });
    Element score = inliner.getInBody(scores, indices);
    kernel.check(score);
    kernel.noteFused(weights);
    auto sums = accumulate(kernel, Combiner::Softmax, score);
    Indices kept = getKeptIndices(op, input, indices);
    kernel.store({kernel.b(sums.getMax())}, buffers.max, kept);
    kernel.store({kernel.b(sums.getTotal())}, buffers.total, kept);
  });
  return statistics[weights] = buffers;
}

//===----------------------------------------------------------------------===//
// Scans
//===----------------------------------------------------------------------===//

static Expr scan(KernelBuilder &kernel, Reduction kind, const Element &term,
                 Type type, bool reverse, bool exclusive) {
  Emitter &b = kernel.b;
  kernel.check(term);
  Expr lowest = type.isF32() ? Expr(-INFINITY) : Expr(INT64_MIN);
  Expr value = select(term.live, convert(b, term.value, type),
                      kind == Reduction::Sum ? 0 : lowest);
  return b(kernel::ScanOp::create(
      b, kind == Reduction::Sum ? Combiner::Sum : Combiner::Max,
      value.getValue(), reverse, exclusive));
}

void Fuser::emitScan(ScanOp op, const Buffer &buffer) {
  emitKernel(Form::Loop, op, [&](Inliner &inliner) {
    KernelBuilder &kernel = inliner.kernel;
    Indices indices;
    for (auto [axis, size] : llvm::enumerate(shapeOf(op)))
      indices.push_back(
          axis == op.getAxis()
              ? Index{{{kernel.addAxis(Role::Column, size,
                                       op.getLabels()[axis]),
                        size}}}
              : kernel.addAxes(Role::Batch,
                               analysis.getFactors(op.getInput(), axis),
                               op.getLabels()[axis]));
    kernel.noteFused(op);
    kernel.store(
        {scan(kernel, op.getKind(), inliner.getElement(op.getInput(), indices),
              typeOf(op).getComputeType(), op.getReverse(), op.getExclusive())},
        buffer, indices);
  });
}

/// Sweeps sum in f32, so integers take an exclusive scan that goes one position
/// past the end and stores only there.
void Fuser::emitIntegerReduction(const Contraction &contraction,
                                 const Buffer &buffer) {
  const IndexSpace &space = contraction.space;
  emitKernel(Form::Loop, contraction.result, [&](Inliner &inliner) {
    KernelBuilder &kernel = inliner.kernel;
    Indices labels(space.labels.size());
    for (const IndexSpace::Axis &axis : space.result)
      labels[axis[0]] = kernel.addAxes(Role::Batch, space.labels[axis[0]].size,
                                       space.labels[axis[0]].name);
    IndexSpace::Axes summed{llvm::to_vector<2>(contraction.summed)};
    Size length = space.getShape(summed).front();
    Expr position = kernel.b(kernel.addAxis(Role::Column, length + 1, 'i'));
    Expr inside = position < kernel.getSize(length);
    kernel.assignLabels(space, summed,
                        kernel.makeIndex(position, length, inside), labels);
    Element term =
        inliner.getElement(contraction.operands.front(),
                           KernelBuilder::select(space.operands[0], labels));
    term.live = term.live & inside;
    kernel.noteFused(contraction.result);
    kernel.store({scan(kernel, contraction.kind, term, kernel.b.getI64Type(),
                       /*reverse=*/false, /*exclusive=*/true)},
                 buffer, KernelBuilder::select(space.result, labels), !inside);
  });
}

} // namespace attn::fusion
