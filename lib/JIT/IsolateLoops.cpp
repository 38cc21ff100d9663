#include "JIT/IsolateLoops.h"

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/Instructions.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/CodeExtractor.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;

namespace attn::jit {

static bool isHot(const Loop *loop) {
  constexpr int enough = 8;
  int arithmetic = 0;
  for (const BasicBlock *block : loop->blocks())
    for (const Instruction &instruction : *block)
      arithmetic += instruction.getType()->isVectorTy() &&
                    isa<BinaryOperator, CallInst>(instruction);
  return arithmetic >= enough;
}

/// A micro-kernel is an innermost loop, perhaps with one loop around it.
static void findHotNests(Loop *loop, SmallVectorImpl<Loop *> &nests) {
  if (loop->isInnermost() ? isHot(loop)
                          : all_of(*loop, std::mem_fn(&Loop::isInnermost)) &&
                                any_of(*loop, isHot)) {
    nests.push_back(loop);
    return;
  }
  for (Loop *inner : *loop)
    findHotNests(inner, nests);
}

/// The extractor stores each result where it is defined. Defining them in a
/// block after the loop keeps those stores out of it.
static SmallVector<BasicBlock *> withExit(Loop &nest, DominatorTree &dominators,
                                          LoopInfo &loops) {
  SmallVector<BasicBlock *> blocks(nest.blocks());
  BasicBlock *last = nest.getExitingBlock(), *after = nest.getExitBlock();
  if (last && after) {
    blocks.push_back(
        SplitBlockPredecessors(after, last, "", &dominators, &loops));
    formLCSSA(nest, dominators, &loops, /*SE=*/nullptr);
  }
  return blocks;
}

void isolateHotLoops(Module &module) {
  for (Function *function : to_vector(make_pointer_range(module))) {
    if (function->isDeclaration())
      continue;
    DominatorTree dominators(*function);
    LoopInfo loops(dominators);
    SmallVector<Loop *> nests;
    for (Loop *outermost : loops)
      for (Loop *inner : *outermost)
        findHotNests(inner, nests);

    auto regions = map_to_vector(
        nests, [&](Loop *nest) { return withExit(*nest, dominators, loops); });
    CodeExtractorAnalysisCache cache(*function);
    for (ArrayRef<BasicBlock *> region : regions) {
      Function *isolated = CodeExtractor(region).extractCodeRegion(cache);
      if (!isolated)
        continue;
      isolated->setName(function->getName() + ".kernel");
      isolated->setCallingConv(CallingConv::Fast);
      cast<CallInst>(isolated->user_back())->setCallingConv(CallingConv::Fast);
    }
  }
}

} // namespace attn::jit
