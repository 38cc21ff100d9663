attn_add_mlir_library(AttnSimplify
  ContractTables.cpp
  ExpandMaskedWeights.cpp
  Inline.cpp
  JoinSums.cpp
  MixedSums.cpp
  NumberDropouts.cpp
  OrderContractions.cpp
  Passes.cpp
  Pairer.cpp
  Simplify.cpp
  LINK AttnAnalysis)
