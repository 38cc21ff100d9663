#include "JIT/IsolateLoops.h"

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/Instructions.h"
#include "llvm/Transforms/Utils/CodeExtractor.h"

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

    CodeExtractorAnalysisCache cache(*function);
    for (Loop *nest : nests) {
      Function *isolated =
          CodeExtractor(nest->getBlocks()).extractCodeRegion(cache);
      if (!isolated)
        continue;
      isolated->setName(function->getName() + ".kernel");
      isolated->setCallingConv(CallingConv::Fast);
      cast<CallInst>(isolated->user_back())->setCallingConv(CallingConv::Fast);
    }
  }
}

} // namespace attn::jit
