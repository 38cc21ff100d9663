attn_add_mlir_library(AttnCodegen
  AbiFunction.cpp
  Classify.cpp
  ConvertToLLVM.cpp
  Emitter.cpp
  Evaluator.cpp
  Generic.cpp
  Intervals.cpp
  LoadedBounds.cpp
  Math.cpp
  PlanWorkspace.cpp
  Rounding.cpp
  Scan.cpp
  Tile.cpp
  ALONE Backend.cpp DoubleMath.cpp
  LINK AttnTile)
