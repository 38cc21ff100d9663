#include "Reference/Interpreter.h"

#include "Reference/Frame.h"
#include "Reference/Storage.h"

using namespace mlir;

namespace attn::reference {

/// For each tensor that the results depend on, the last op that reads it.
static DenseMap<Value, Operation *> findLastReaders(Block &block) {
  DenseMap<Value, Operation *> lastReaders;
  auto isRead = [&](Value value) { return lastReaders.contains(value); };
  for (Operation &op : llvm::reverse(block))
    if (&op == &block.back() || llvm::any_of(op.getResults(), isRead))
      for (Value tensor : graph::getReadTensors(&op))
        lastReaders.try_emplace(tensor, &op);
  return lastReaders;
}

/// Where the elements of `value` lie in a view, which has a stride for each of
/// the real axes behind `...`.
static Offsets locate(Value value, const Frame &frame, const attn_view &view,
                      Index leadingAxes) {
  Extents shape = frame[value].shape;
  if (graph::typeOf(value).hasLeadingAxis())
    shape.insert(shape.erase(shape.begin()), leadingAxes.begin(),
                 leadingAxes.end());
  return enumerateOffsets(shape, view.strides);
}

static void runGraph(graph::GraphOp graph, Frame &frame, const attn_view *views,
                     Index leadingAxes) {
  for (auto [i, input] : llvm::enumerate(graph.getInputs())) {
    Tensor &tensor = frame.define(input);
    Offsets offsets = locate(input, frame, views[i], leadingAxes);
    for (auto [element, offset] : llvm::zip_equal(tensor.elements, offsets))
      element = load(views[i].data, offset, frame.getStorage(i));
  }

  DenseMap<Value, Operation *> lastReaders = findLastReaders(graph.getBlock());
  for (Operation &op : graph.getBlock().without_terminator()) {
    if (llvm::none_of(op.getResults(),
                      [&](Value value) { return lastReaders.contains(value); }))
      continue;
    run(&op, frame);
    for (Value tensor : graph::getReadTensors(&op))
      if (lastReaders.at(tensor) == &op)
        frame.release(tensor);
  }

  // All that can fail comes before the first store.
  size_t firstResult = graph.getInputs().size();
  SmallVector<Offsets> places;
  for (auto [i, output] : llvm::enumerate(graph.getOutputs())) {
    for (Element element : frame[output].elements)
      frame.observe(element);
    places.push_back(
        locate(output, frame, views[firstResult + i], leadingAxes));
  }
  for (auto [i, output] : llvm::enumerate(graph.getOutputs())) {
    // Elements share a place where a result is like an input that broadcasts.
    DenseMap<int64_t, double> sums;
    BlockArgument like = graph.getLikeInput(i);
    bool adds = like && graph.getBroadcastAxes()[like.getArgNumber()];
    for (auto [element, offset] :
         llvm::zip_equal(frame[output].elements, places[i]))
      store(views[firstResult + i].data, offset,
            frame.getStorage(firstResult + i),
            adds ? Element(sums[offset] += element.orZero().real)
                 : element.orZero());
  }
}

llvm::Error interpret(graph::GraphOp graph, const Signature &signature,
                      const Specialization &specialization,
                      const attn_call &call) try {
  SizeValues sizes;
  for (auto [i, symbol] : llvm::enumerate(signature.sizes))
    sizes[symbol] = call.sizes[i];
  Frame frame(std::move(sizes), specialization);
  runGraph(
      graph, frame, call.tensors,
      Index(call.sizes + signature.sizes.size(), specialization.leadingRank));
  return llvm::Error::success();
} catch (const RunError &error) {
  return llvm::createStringError(Twine(error.what()));
} catch (const std::exception &) {
  return llvm::createStringError("the reference interpreter stores every "
                                 "tensor, and these do not fit in memory");
}

} // namespace attn::reference
