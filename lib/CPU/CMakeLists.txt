attn_tablegen(AttnCPUGenerated Passes.td
  Passes.h.inc "-gen-pass-decls -name CPU")
attn_add_mlir_library(AttnCPU
  AccumulatingSweep.cpp
  BlockAccumulator.cpp
  BlockSummer.cpp
  CheckingSweep.cpp
  ChooseTiles.cpp
  Closure.cpp
  ColumnLanes.cpp
  ColumnSums.cpp
  ConvertToLLVM.cpp
  Diagonals.cpp
  ExpandBF16.cpp
  ExpandMath.cpp
  InPlace.cpp
  Lanes.cpp
  LineValues.cpp
  Loop.cpp
  MicroKernel.cpp
  NarrowIndices.cpp
  OutlineTasks.cpp
  PackedValues.cpp
  Packing.cpp
  PanelScores.cpp
  PartialState.cpp
  PrefetchQueue.cpp
  PrefetchStack.cpp
  Prepare.cpp
  Producer.cpp
  RowLanes.cpp
  Scanner.cpp
  Scatter.cpp
  Siblings.cpp
  StagedMatrices.cpp
  StoringSweep.cpp
  StreamedProducts.cpp
  Streams.cpp
  SummingSweep.cpp
  Sweep.cpp
  TileKernels.cpp
  Tiles.cpp
  Transpose.cpp
  Vectorize.cpp
  ALONE Machine.cpp
  LINK AttnCodegen
  DEPENDS AttnCPUGenerated)
