#ifndef ATTN_GPU_TILES_H
#define ATTN_GPU_TILES_H

#include "Codegen/TileSizes.h"

namespace attn::gpu {

/// A kernel's tile sizes and schedule, as recorded in its `tiles` attribute.
struct GPUTiles : TileSizes<GPUTiles> {
  /// The warps of a block that compute.
  int64_t warps = 0;
  /// How many blocks a multiprocessor should hold.
  int64_t residents = 0;

  // For sweeps on tensor cores.

  int64_t rows = 0, columns = 0;
  /// A longer or unknown depth is walked in steps of this size.
  int64_t depth = 0;
  /// A greater width is shared among tasks.
  int64_t width = 0;
  /// How many tiles of each column operand, and of each row operand, shared
  /// memory holds.
  int64_t stages = 0, rowStages = 0;
  /// Whether products use wgmma, not mma.sync.
  int64_t wgmma = 0;
  /// The registers of a thread that only copies. With none, all warps both copy
  /// and compute, in lockstep.
  int64_t producer = 0;
  /// Whether a tile's softmax runs during the previous tile's last product.
  int64_t overlap = 0;
  /// Whether warpgroups take turns at the tensor cores.
  int64_t turns = 0;
  /// Whether a warp skips rescaling its sums when no maximum has moved.
  int64_t lazy = 0;

  // For kernels without products.

  /// The lanes that share a row.
  int64_t team = 0;
  /// The neighbouring points that a thread of a loop takes.
  int64_t run = 0;

  // For sweeps with too few rows to fill the GPU, whose columns are split.

  /// How many times to fill it, and the fewest columns worth a task.
  int64_t waves = 0, part = 0;
  /// The lanes that merge the parts of one sum.
  int64_t merge = 0;

  /// How many registers a thread that computes may have.
  int64_t getRegisters() const {
    constexpr int64_t perLane = 2048, most = 255, warpgroup = 4;
    int64_t left = perLane - warpgroup * producer;
    // A block starts with equal shares, each a multiple of 8.
    if (producer)
      left -= perLane % ((warps + warpgroup) * 8);
    return std::min(left / warps / 8 * 8, most);
  }

  static llvm::ArrayRef<Field> getFields() {
    static constexpr Field fields[] = {
        {"warps", &GPUTiles::warps},     {"residents", &GPUTiles::residents},
        {"rows", &GPUTiles::rows},       {"columns", &GPUTiles::columns},
        {"depth", &GPUTiles::depth},     {"width", &GPUTiles::width},
        {"stages", &GPUTiles::stages},   {"row_stages", &GPUTiles::rowStages},
        {"wgmma", &GPUTiles::wgmma},     {"producer", &GPUTiles::producer},
        {"overlap", &GPUTiles::overlap}, {"turns", &GPUTiles::turns},
        {"lazy", &GPUTiles::lazy},       {"team", &GPUTiles::team},
        {"run", &GPUTiles::run},         {"waves", &GPUTiles::waves},
        {"part", &GPUTiles::part},       {"merge", &GPUTiles::merge}};
    return fields;
  }
};

} // namespace attn::gpu

#endif // ATTN_GPU_TILES_H
