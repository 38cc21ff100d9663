attn_tablegen(AttnKernelGenerated KernelOps.td
  KernelDialect dialect KernelEnums enum KernelOps op)
attn_tablegen(AttnVariationGenerated Variation.td Variation op-interface)
attn_add_mlir_library(AttnKernel
  AxisInfo.cpp
  KernelOps.cpp
  DEPENDS AttnKernelGenerated AttnVariationGenerated)
