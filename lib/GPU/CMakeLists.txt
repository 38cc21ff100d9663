attn_tablegen(AttnGPUGenerated Passes.td
  Passes.h.inc "-gen-pass-decls -name GPU")
attn_add_mlir_library(AttnGPU
  Accumulator.cpp
  Body.cpp
  ChooseTiles.cpp
  Distribute/Distribute.cpp
  Distribute/Generic.cpp
  Distribute/Memory.cpp
  Distribute/Places.cpp
  Distribute/Products.cpp
  Element.cpp
  Form.cpp
  Launch.cpp
  Lockstep.cpp
  Loop.cpp
  Machine.cpp
  Parts.cpp
  Plan.cpp
  Point.cpp
  Prepare.cpp
  Producer.cpp
  RowSums.cpp
  ScalarSweeps.cpp
  Scanner.cpp
  Scores.cpp
  Stage.cpp
  Stages.cpp
  Sweep.cpp
  Threads.cpp
  TileKernels.cpp
  LINK AttnCodegen AttnTile
  DEPENDS AttnGPUGenerated)
