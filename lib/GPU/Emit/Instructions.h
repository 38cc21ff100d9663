#ifndef ATTN_GPU_EMIT_INSTRUCTIONS_H
#define ATTN_GPU_EMIT_INSTRUCTIONS_H

#include "Codegen/Emitter.h"
#include "SIMT/SIMTOps.h"

/// What a GPU's threads can do, one instruction to a function. Numbers of
/// threads and addresses in shared memory are i32.
namespace attn::gpu {

using simt::warpgroupSize;
using simt::warpSize;

Expr threadNumber(Emitter &b);
inline Expr laneNumber(Emitter &b) { return threadNumber(b) % warpSize; }
/// Says to ptxas that all lanes have the same number.
Expr warpgroupNumber(Emitter &b);

/// The same number, from which nothing has been computed yet.
Expr hide(const Expr &number);

Expr sharedMemoryStart(Emitter &b);
Expr loadShared(const Expr &address, mlir::Type type);
void storeShared(const Expr &address, const Expr &value);
mlir::Value sharedPointer(const Expr &address);
mlir::Value globalPointer(const Expr &address);

/// Emits one instruction that has no op. Several results come as a struct.
mlir::Value assembly(Emitter &b, llvm::StringRef text,
                     llvm::StringRef constraints, mlir::ValueRange operands,
                     mlir::Type result = {}, bool hasEffects = true);

//===----------------------------------------------------------------------===//
// Among the lanes of a warp
//===----------------------------------------------------------------------===//

/// The `value` of another lane. Only the aligned `team` of lanes around this
/// one needs to take part.
Expr shuffleXor(const Expr &value, int64_t bits, int64_t team = warpSize);
Expr shuffleFrom(const Expr &value, const Expr &lane);
/// One bit for each lane in which `holds`.
Expr ballot(const Expr &holds);
inline Expr anyLane(const Expr &holds) { return !equal(ballot(holds), 0); }
/// Visits the places of the bits that are set, from the lowest.
void forEachBit(const Expr &bits, llvm::function_ref<void(Expr)> body);
/// Combines `value` over a team, and gives the result to all its lanes.
Expr combineLanes(Expr value, int64_t team,
                  Expr (*combine)(const Expr &, const Expr &));
/// `mma.sync`: adds a 16 × 16 by 16 × 8 product to a lane's four `sums`. `x`
/// has four registers and `y` two, each an i32 with two elements.
void multiplyFragments(Emitter &b, mlir::Type element,
                       llvm::ArrayRef<mlir::Value> x,
                       llvm::ArrayRef<mlir::Value> y,
                       llvm::MutableArrayRef<mlir::Value> sums);
void syncWarp(Emitter &b);

//===----------------------------------------------------------------------===//
// Among the warps of a block
//===----------------------------------------------------------------------===//

void syncBlock(Emitter &b);
/// A numbered barrier opens when `threads` have arrived or are waiting.
void waitAtBarrier(Emitter &b, const Expr &number, int64_t threads);
void arriveAtBarrier(Emitter &b, const Expr &number, int64_t threads);
/// Gives each thread of this warpgroup so many registers.
void setRegisterCount(Emitter &b, int64_t count, bool isIncrease);

/// A barrier in shared memory, which opens once in each phase.
struct MBarrier {
  static constexpr int64_t bytes = 8;

  void initialize(int64_t arrivals) const;
  /// Also makes the phase wait for `copiedBytes` from the copy engine.
  void arrive(int64_t copiedBytes = 0) const;
  /// Arrives once this thread's fetches so far have landed.
  void arriveAfterFetches() const;
  /// Waits for the end of a phase whose number has this parity.
  void wait(const Expr &parity) const;

  Expr address;
};

//===----------------------------------------------------------------------===//
// Asynchronous work
//===----------------------------------------------------------------------===//

/// Ends a group of `simt.fetch` ops.
void commitFetches(Emitter &b);
void waitForFetches(Emitter &b, int64_t pendingGroups);
/// Ends a group of asynchronous products.
void commitProducts(Emitter &b);
/// Shows what threads wrote in shared memory to wgmma and the copy engine.
void fenceForAsyncReaders(Emitter &b);

} // namespace attn::gpu

#endif // ATTN_GPU_EMIT_INSTRUCTIONS_H
