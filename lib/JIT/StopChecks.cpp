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

static int getHeight(const Loop *loop) {
  int height = 0;
  for (const Loop *inner : *loop)
    height = std::max(height, getHeight(inner));
  return height + 1;
}

static bool callsMicroKernel(const BasicBlock *block) {
  return any_of(*block, [](const Instruction &instruction) {
    auto *call = dyn_cast<CallInst>(&instruction);
    return call && call->getCallingConv() == CallingConv::Fast;
  });
}

/// A check costs nothing beside a micro-kernel or a nest of two loops, but it
/// takes time to compile. Lesser nests beside a micro-kernel's only set it up.
static void findLongLoops(const LoopInfo &info, ArrayRef<Loop *> loops,
                          SmallVector<BasicBlock *> &headers) {
  int tallest = 2;
  for (Loop *loop : loops)
    if (any_of(loop->blocks(), callsMicroKernel))
      tallest = std::max(tallest, getHeight(loop));
  for (Loop *loop : loops) {
    if (getHeight(loop) > tallest ||
        any_of(loop->blocks(), [&](BasicBlock *block) {
          return info.getLoopFor(block) == loop && callsMicroKernel(block);
        }))
      headers.push_back(loop->getHeader());
    if (getHeight(loop) > tallest || any_of(loop->blocks(), callsMicroKernel))
      findLongLoops(info, loop->getSubLoops(), headers);
  }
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
    findLongLoops(loops, loops.getTopLevelLoops(), headers);
    if (!headers.empty())
      checkAtHeaders(task, headers);
  }
}

} // namespace attn::jit
