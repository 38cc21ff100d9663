#include "JIT/JIT.h"

#include "attn/abi.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

using namespace llvm;

namespace attn::jit {

static bool isTask(const Function &function) {
  // Of the functions in abi.h, only a task has more than one parameter.
  return !function.isDeclaration() && function.arg_size() > 1 &&
         function.getCallingConv() != CallingConv::Fast;
}

/// Whether there is a nest of two loops in it, or a micro-kernel. A check costs
/// nothing beside those.
static bool isOuter(const Loop &loop) {
  return !all_of(loop, std::mem_fn(&Loop::isInnermost)) ||
         any_of(loop.blocks(), [](BasicBlock *block) {
           return any_of(*block, [](Instruction &instruction) {
             auto *call = dyn_cast<CallInst>(&instruction);
             return call && call->getCallingConv() == CallingConv::Fast;
           });
         });
}

static void checkAtHeaders(Function &task, ArrayRef<BasicBlock *> headers) {
  constexpr int iterationsPerCheck = 16;
  LLVMContext &context = task.getContext();
  IRBuilder<> b(&task.front(), task.front().begin());
  // In memory, it takes no register from the loops.
  Value *counter = b.CreateAlloca(b.getInt32Ty());
  b.CreateStore(b.getInt32(iterationsPerCheck), counter);
  BasicBlock *stop = BasicBlock::Create(context, "", &task);
  ReturnInst::Create(context, stop);

  MDNode *rarely = MDBuilder(context).createUnlikelyBranchWeights();
  Value *call = task.getArg(0);
  for (BasicBlock *header : headers) {
    b.SetInsertPoint(header->getFirstInsertionPt());
    Value *left =
        b.CreateSub(b.CreateLoad(b.getInt32Ty(), counter), b.getInt32(1));
    b.CreateStore(left, counter);
    Value *isDue = b.CreateIsNull(left);
    Instruction *resume = SplitBlockAndInsertIfThen(
        isDue, b.GetInsertPoint(), /*Unreachable=*/false, rarely);
    b.SetInsertPoint(resume);
    b.CreateStore(b.getInt32(iterationsPerCheck), counter);
    Value *shouldStop = b.CreateLoad(
        b.getPtrTy(), b.CreateConstGEP1_64(b.getInt8Ty(), call,
                                           offsetof(attn_call, should_stop)));
    BasicBlock *body = resume->getSuccessor(0),
               *ask = BasicBlock::Create(context, "", &task);
    b.CreateCondBr(b.CreateIsNull(shouldStop), body, ask);
    b.SetInsertPoint(ask);
    Value *answer = b.CreateCall(
        FunctionType::get(b.getInt32Ty(), {b.getPtrTy()}, /*isVarArg=*/false),
        shouldStop, {call});
    b.CreateCondBr(b.CreateIsNotNull(answer), stop, body, rarely);
    resume->eraseFromParent();
  }
}

void insertStopChecks(Module &module) {
  for (Function &task : make_filter_range(module, isTask)) {
    DominatorTree dominators(task);
    LoopInfo loops(dominators);
    SmallVector<BasicBlock *> headers;
    for (Loop *loop : loops.getLoopsInPreorder())
      if (isOuter(*loop))
        headers.push_back(loop->getHeader());
    if (!headers.empty())
      checkAtHeaders(task, headers);
  }
}

} // namespace attn::jit
