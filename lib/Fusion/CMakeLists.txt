attn_add_mlir_library(AttnFusion
  Blocks/Emit.cpp
  Blocks/Group.cpp
  Blocks/Sums.cpp
  Blocks/Windows.cpp
  Checks.cpp
  ContractionKernel.cpp
  Dropout.cpp
  Element.cpp
  ExpressionInliner.cpp
  Fills.cpp
  Function.cpp
  Fuser.cpp
  Inliner.cpp
  Kept.cpp
  KernelBuilder.cpp
  Orders.cpp
  Producers.cpp
  RepeatedChecks.cpp
  Scans.cpp
  Scatters.cpp
  Softmax.cpp
  Specialize.cpp
  Updates.cpp
  ALONE MergeSweeps.cpp
  LINK AttnPlan AttnSimplify AttnCodegen)
