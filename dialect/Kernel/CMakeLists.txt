attn_tablegen(AttnKernelGenerated KernelOps.td
  KernelDialect.h.inc -gen-dialect-decls
  KernelDialect.cpp.inc -gen-dialect-defs
  KernelEnums.h.inc -gen-enum-decls
  KernelEnums.cpp.inc -gen-enum-defs
  KernelOps.h.inc -gen-op-decls
  KernelOps.cpp.inc -gen-op-defs)
attn_tablegen(AttnVariationGenerated Variation.td
  Variation.h.inc -gen-op-interface-decls
  Variation.cpp.inc -gen-op-interface-defs)
attn_add_mlir_library(AttnKernel
  Axes.cpp
  KernelOps.cpp
  DEPENDS AttnKernelGenerated AttnVariationGenerated)
