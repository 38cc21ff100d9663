// Finds the axes along which some kernels can be cut together, and how far each
// must reach beyond a block for the sake of those that read it.

#include "Fusion/Blocks/Blocks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace attn::fusion {
namespace {

/// A sum of multiples of a kernel's axes, by their numbers, and of a size.
struct LinearForm {
  std::map<unsigned, SizeExpr> steps;
  SizeExpr offset = 0;
};

/// A subscript as one axis, plus something from `low` to `high`.
struct Reach {
  unsigned axis;
  SizeExpr low, high;
};

class CutFinder {
public:
  CutFinder(const Blocking &blocking, ArrayRef<Operation *> kernels);

  std::optional<Cut> find(Value memref, unsigned dimension) const;

private:
  std::optional<LinearForm> toLinearForm(Value value, int levels = 16) const;
  std::optional<Reach> findReach(Operation *kernel, Value subscript) const;
  const SizeExpr &sizeOf(Operation *kernel, unsigned axis) const {
    return function.getSummary(kernel).axes[axis].size;
  }
  bool spread(Cut &cut) const;
  bool findHalos(Cut &cut) const;

  Function &function;
  const graph::Lengths &lengths;
  const DenseSet<Value> &large;
  ArrayRef<Operation *> kernels;
  /// The accesses, in order, to the memrefs that pass between the kernels.
  SmallVector<Operation *> links;
};

} // namespace

static SizeExpr largerOf(const SizeExpr &a, const SizeExpr &b) {
  if ((a - b).isNeverNegative())
    return a;
  return (b - a).isNeverNegative()
             ? b
             : SizeExpr::apply(SizeExpr::Function::Max, {a, b});
}

CutFinder::CutFinder(const Blocking &blocking, ArrayRef<Operation *> kernels)
    : function(blocking.function), lengths(blocking.plan.analysis.lengths),
      large(blocking.large), kernels(kernels) {
  Footprint all;
  for (Operation *kernel : kernels)
    all.add({kernel, std::identity()});
  for (Operation *kernel : kernels)
    for (Operation &op : kernel->getRegion(0).front())
      if (Value memref = kernel::Access(&op).memref;
          large.contains(memref) ||
          (all.reads.contains(memref) && all.writes.contains(memref)))
        links.push_back(&op);
}

std::optional<LinearForm> CutFinder::toLinearForm(Value value,
                                                  int levels) const {
  if (std::optional<SizeExpr> size = function.findSize(value))
    return LinearForm{{}, *size};
  if (auto axis = dyn_cast<BlockArgument>(value)) {
    if (isa<func::FuncOp>(axis.getOwner()->getParentOp()))
      return std::nullopt;
    return LinearForm{{{axis.getArgNumber(), 1}}};
  }
  Operation *op = value.getDefiningOp();
  if (levels == 0 ||
      !isa<arith::IndexCastOp, arith::AddIOp, arith::SubIOp, arith::MulIOp>(op))
    return std::nullopt;
  std::optional<LinearForm> sum = toLinearForm(op->getOperand(0), levels - 1);
  if (!sum || op->getNumOperands() == 1)
    return sum;
  std::optional<LinearForm> term = toLinearForm(op->getOperand(1), levels - 1);
  if (!term)
    return std::nullopt;

  SizeExpr factor = isa<arith::SubIOp>(op) ? -1 : 1;
  if (isa<arith::MulIOp>(op)) {
    if (!sum->steps.empty())
      std::swap(sum, term);
    if (!sum->steps.empty())
      return std::nullopt;
    factor = sum->offset;
    sum->offset = 0;
  }
  for (const auto &[axis, step] : term->steps)
    sum->steps[axis] = sum->steps[axis] + step * factor;
  sum->offset = sum->offset + term->offset * factor;
  return sum;
}

std::optional<Reach> CutFinder::findReach(Operation *kernel,
                                          Value subscript) const {
  // A reshape divides by a row's length. Rows that are longer or shorter by a
  // constant, as in a skew, stay near their own.
  SizeExpr divisor = 1;
  if (auto quotient = subscript.getDefiningOp<arith::DivUIOp>()) {
    Value by = quotient.getRhs();
    if (auto atLeastOne = by.getDefiningOp<arith::MaxSIOp>())
      by = atLeastOne.getLhs();
    divisor = function.findSize(by).value_or(0);
    subscript = quotient.getLhs();
    if (!lengths.isLength(divisor))
      return std::nullopt;
  }
  std::optional<LinearForm> form = toLinearForm(subscript);
  if (!form)
    return std::nullopt;
  std::erase_if(form->steps, [&](auto &step) {
    return step.second == 0 || sizeOf(kernel, step.first) == 1;
  });
  std::optional<unsigned> own;
  SizeExpr low = form->offset, high = low;
  for (auto [axis, step] : form->steps) {
    const SizeExpr &size = sizeOf(kernel, axis);
    bool keepsPace =
        divisor == 1 ? step == 1 : (step - divisor).asConstant().has_value();
    if (!own && keepsPace &&
        (form->steps.size() == 1 || lengths.isLength(size))) {
      own = axis;
      step = step - divisor;
    }
    std::optional<int64_t> known = step.asConstant();
    if (!known)
      return std::nullopt;
    SizeExpr &end = *known < 0 ? low : high;
    end = end + (size - 1) * step;
  }
  if (!own)
    return std::nullopt;
  if (divisor != 1) {
    auto divide = [&](const SizeExpr &size) {
      return SizeExpr::apply(SizeExpr::Function::FloorDiv, {size, divisor});
    };
    return Reach{*own, divide(low), divide(high)};
  }
  if (lengths.isLength(low) || lengths.isLength(high))
    return std::nullopt;
  return Reach{*own, low, high};
}

/// Goes from memrefs to kernels and back, until each has its axis.
bool CutFinder::spread(Cut &cut) const {
  for (size_t count = 0; std::exchange(count, cut.dimensions.size() +
                                                  cut.windows.size()) != count;)
    for (Operation *op : links) {
      Operation *kernel = op->getParentOp();
      kernel::Access access(op);
      auto window = cut.windows.find(kernel);
      auto follows = [&](Value subscript) {
        std::optional<Reach> reach = findReach(kernel, subscript);
        return reach && reach->axis == window->second.axis;
      };
      auto dimension = cut.dimensions.find(access.memref);
      if (dimension != cut.dimensions.end()) {
        std::optional<Reach> reach =
            findReach(kernel, access.indices[dimension->second]);
        if (!reach || cut.windows.try_emplace(kernel, Cut::Window{reach->axis})
                              .first->second.axis != reach->axis)
          return false;
      } else if (window != cut.windows.end()) {
        auto found = llvm::find_if(access.indices, follows);
        if (found == access.indices.end())
          return false;
        cut.dimensions[access.memref] = found - access.indices.begin();
      }
    }
  return cut.windows.size() == kernels.size();
}

/// A window that would pass the end of its axis is moved back. Its writer's is
/// moved no less, provided that it reaches as much further as it is longer.
bool CutFinder::findHalos(Cut &cut) const {
  DenseMap<Value, Halo> needs;
  auto widen = [](Halo &halo, const SizeExpr &before, const SizeExpr &after) {
    halo = {largerOf(halo.before, before), largerOf(halo.after, after)};
  };
  for (Operation *op : llvm::reverse(links)) {
    Operation *kernel = op->getParentOp();
    kernel::Access access(op);
    auto &[axis, halo] = cut.windows[kernel];
    unsigned dimension = cut.dimensions.at(access.memref);
    std::optional<Reach> reach = findReach(kernel, access.indices[dimension]);
    auto *temporary = function.temporaries.find(access.memref);
    if (!reach || temporary == function.temporaries.end())
      return false;
    SizeExpr surplus =
        temporary->second.shape[dimension] - sizeOf(kernel, axis);
    if (lengths.isLength(surplus))
      return false;
    Halo &need = needs[access.memref];
    if (!access.stored) {
      widen(need, halo.before + largerOf(0 - reach->low, 0),
            halo.after + largerOf(largerOf(reach->high, surplus), 0));
      continue;
    }
    // A scatter into a whole tensor adds each row just once, in its own trip.
    bool addsOnce = access.adds && !large.contains(access.memref);
    if (reach->low != 0 || reach->high != 0 || surplus != 0 ||
        (addsOnce && need.after != 0))
      return false;
    if (!addsOnce)
      widen(halo, need.before, need.after);
  }
  return llvm::all_of(cut.windows, [](const auto &entry) {
    return (entry.second.halo.before + entry.second.halo.after).isValid();
  });
}

std::optional<Cut> CutFinder::find(Value memref, unsigned dimension) const {
  Cut cut;
  cut.dimensions[memref] = dimension;
  cut.isLength =
      lengths.isLength(function.temporaries[memref].shape[dimension]);
  if (!spread(cut) || !findHalos(cut))
    return std::nullopt;
  for (auto &[kernel, window] : cut.windows) {
    kernel::AxisInfo axes(kernel);
    Role role = axes.getRole(axes.getBody().getArgument(window.axis));
    auto loop = dyn_cast<kernel::LoopOp>(kernel);
    if (role == Role::Depth ||
        (loop && (role == Role::Column || loop.getOrdered())))
      return std::nullopt;
  }
  return cut;
}

std::optional<SmallVector<Cut, 0>>
Blocking::findCuts(ArrayRef<Operation *> kernels) const {
  SetVector<Value> temporaries;
  for (Operation *kernel : kernels)
    for (auto [write, memref] : getWrites(kernel))
      if (large.contains(memref))
        temporaries.insert(memref);

  CutFinder finder(*this, kernels);
  SmallVector<Cut, 0> cuts;
  auto isStillLarge = [&](Value memref) {
    graph::Shape shape = function.temporaries[memref].shape;
    for (const Cut &cut : cuts)
      shape[cut.dimensions.at(memref)] = 1;
    return plan.analysis.lengths.arePairedIn(shape);
  };
  // Cutting the batch too keeps a block in the cache.
  Value first = temporaries.front();
  for (unsigned dimension = 0;
       dimension < function.temporaries[first].shape.size(); ++dimension) {
    std::optional<Cut> cut = finder.find(first, dimension);
    auto sharesAxis = [&](const Cut &other) {
      return llvm::any_of(kernels, [&](Operation *kernel) {
        return other.windows.at(kernel).axis == cut->windows.at(kernel).axis;
      });
    };
    if (!cut || llvm::any_of(cuts, sharesAxis))
      continue;
    cuts.push_back(*std::move(cut));
    if (llvm::none_of(temporaries, isStillLarge))
      return cuts;
  }
  return std::nullopt;
}

} // namespace attn::fusion
