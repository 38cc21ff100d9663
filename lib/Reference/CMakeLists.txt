attn_add_mlir_library(AttnReference
  Evaluator.cpp
  Frame.cpp
  Interpreter.cpp
  Ops.cpp
  Rounding.cpp
  Storage.cpp
  Tensor.cpp
  Windows.cpp
  LINK AttnGraph)
