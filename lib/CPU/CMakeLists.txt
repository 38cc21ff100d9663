attn_tablegen(AttnCPUGenerated Passes.td
  Passes.h.inc "-gen-pass-decls -name CPU")
attn_add_mlir_library(AttnCPU
  ChooseTiles.cpp
  ScaleRows.cpp
  Tiles.cpp
  Blocks/FlattenAddresses.cpp
  Blocks/Loops.cpp
  Blocks/Scatter.cpp
  Blocks/ShareBlocks.cpp
  Blocks/SummingSweep.cpp
  Emit/Diagonals.cpp
  Emit/States.cpp
  Emit/Sweep.cpp
  Emit/Task.cpp
  Lowering/BlockProducts.cpp
  Lowering/ConvertToLLVM.cpp
  Lowering/ExpandBF16.cpp
  Lowering/ExpandMath.cpp
  Lowering/Lanes.cpp
  Lowering/OutlineMicroKernels.cpp
  Lowering/OutlineTasks.cpp
  Lowering/Transpose.cpp
  Lowering/Vectorize.cpp
  Panels/ColumnLanes.cpp
  Panels/LineValues.cpp
  Panels/NarrowIndices.cpp
  Panels/RowLanes.cpp
  Panels/StagedMatrices.cpp
  Panels/UpdatePanels.cpp
  Prefetch/Prefetch.cpp
  Prefetch/Streams.cpp
  Products/InPlace.cpp
  Products/MicroKernel.cpp
  Products/PackedValues.cpp
  Products/Packing.cpp
  Products/Producer.cpp
  Products/StreamedProducts.cpp
  Walk/ClassifyTiles.cpp
  Walk/WalkTiles.cpp
  ALONE Machine.cpp
  LINK AttnCodegen AttnCPUDialect
  DEPENDS AttnCPUGenerated)
