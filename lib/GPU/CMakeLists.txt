attn_tablegen(AttnGPUGenerated Passes.td
  Passes.h.inc "-gen-pass-decls -name GPU")
attn_add_mlir_library(AttnGPU
  ChooseTiles.cpp
  ListLiveTiles.cpp
  Machine.cpp
  MoveToHost.cpp
  PackOperands.cpp
  Prepare.cpp
  Analysis/Body.cpp
  Analysis/Form.cpp
  Analysis/Precision.cpp
  Distribute/Distribute.cpp
  Distribute/Generic.cpp
  Distribute/Memory.cpp
  Distribute/Places.cpp
  Distribute/Products.cpp
  Emit/Element.cpp
  Emit/Launch.cpp
  Emit/Point.cpp
  Emit/Scanner.cpp
  Emit/Threads.cpp
  Schedules/Lockstep.cpp
  Schedules/Loop.cpp
  Schedules/Producer.cpp
  Schedules/RedoRow.cpp
  Schedules/ScalarSweeps.cpp
  Schedules/Schedule.cpp
  Sweep/Accumulator.cpp
  Sweep/Parts.cpp
  Sweep/RowSums.cpp
  Sweep/Scores.cpp
  Sweep/Stage.cpp
  Sweep/Stages.cpp
  Sweep/Sweep.cpp
  Sweep/TileList.cpp
  LINK AttnCodegen AttnSIMT
  DEPENDS AttnGPUGenerated)
