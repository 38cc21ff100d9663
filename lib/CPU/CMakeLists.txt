attn_tablegen(AttnCPUGenerated Passes.td
  Passes.h.inc "-gen-pass-decls -name CPU")
attn_add_mlir_library(AttnCPU
  ChooseTiles.cpp
  Prepare.cpp
  ScaleRows.cpp
  Schedule.cpp
  Tiles.cpp
  Lowering/ConvertToLLVM.cpp
  Lowering/ExpandBF16.cpp
  Lowering/ExpandMath.cpp
  Lowering/Lanes.cpp
  Lowering/OutlineMicroKernels.cpp
  Lowering/OutlineTasks.cpp
  Lowering/Transpose.cpp
  Lowering/Vectorize.cpp
  Panels/ColumnLanes.cpp
  Panels/Diagonals.cpp
  Panels/LineValues.cpp
  Panels/NarrowIndices.cpp
  Panels/PanelScores.cpp
  Panels/RowLanes.cpp
  Panels/StagedMatrices.cpp
  Prefetch/PrefetchQueue.cpp
  Prefetch/PrefetchStack.cpp
  Prefetch/Streams.cpp
  Products/BlockProducts.cpp
  Products/InPlace.cpp
  Products/MicroKernel.cpp
  Products/PackedValues.cpp
  Products/Packing.cpp
  Products/Producer.cpp
  Products/StreamedProducts.cpp
  Schedules/AccumulatingSweep.cpp
  Schedules/BlockWalker.cpp
  Schedules/CheckingSweep.cpp
  Schedules/Loop.cpp
  Schedules/PatchUpdate.cpp
  Schedules/Scanner.cpp
  Schedules/Scatter.cpp
  Schedules/Siblings.cpp
  Schedules/States.cpp
  Schedules/StoringSweep.cpp
  Schedules/SummingSweep.cpp
  Schedules/Sweep.cpp
  ALONE Machine.cpp
  LINK AttnCodegen AttnCPUDialect
  DEPENDS AttnCPUGenerated)
