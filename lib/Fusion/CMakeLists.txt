attn_add_mlir_library(AttnFusion
  Analysis.cpp
  Contraction.cpp
  ContractionKernel.cpp
  Dropout.cpp
  Element.cpp
  ExpressionInliner.cpp
  Fills.cpp
  Function.cpp
  Fuser.cpp
  Inliner.cpp
  KernelBuilder.cpp
  Lengths.cpp
  Producers.cpp
  Rounding.cpp
  Scans.cpp
  Scatters.cpp
  Softmax.cpp
  Specialize.cpp
  Updates.cpp
  ALONE MergeSweeps.cpp
  LINK AttnSimplify AttnCodegen)
