#ifndef ATTN_CPU_PREFETCH_PREFETCHQUEUE_H
#define ATTN_CPU_PREFETCH_PREFETCHQUEUE_H

#include "CPU/Prefetch/Streams.h"

namespace attn::cpu {

/// The memory of the next tile's columns, for loops that read this tile's in
/// place, and so can prefetch at the pace at which they read.
class PrefetchQueue {
public:
  PrefetchQueue(Task &task, const Sweep &sweep, const Streams &streams);

  /// The arguments are as in Streams::after.
  void fillAfter(const Strip &current, const Expr &isLast) const;
  /// Prefetches about as much as a trip reads, which is `elements` of the
  /// queued operands, and moves on by that over 2^`slowness`.
  void takeLike(int64_t elements, const Expr &slowness) const;
  const Streams &getStreams() const { return streams; }

private:
  int64_t ringSize() const;

  Task &task;
  const Sweep &sweep;
  Streams streams;
  Tile queue;
  Variable next;
};

} // namespace attn::cpu

#endif // ATTN_CPU_PREFETCH_PREFETCHQUEUE_H
