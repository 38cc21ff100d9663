attn_tablegen(AttnGraphGenerated GraphOps.td
  GraphDialect.h.inc "-gen-dialect-decls -dialect=attn"
  GraphDialect.cpp.inc "-gen-dialect-defs -dialect=attn"
  GraphEnums.h.inc -gen-enum-decls
  GraphEnums.cpp.inc -gen-enum-defs
  GraphInterfaces.h.inc -gen-op-interface-decls
  GraphInterfaces.cpp.inc -gen-op-interface-defs
  GraphAttrs.h.inc "-gen-attrdef-decls -attrdefs-dialect=attn"
  GraphAttrs.cpp.inc "-gen-attrdef-defs -attrdefs-dialect=attn"
  GraphTypes.h.inc "-gen-typedef-decls -typedefs-dialect=attn"
  GraphTypes.cpp.inc "-gen-typedef-defs -typedefs-dialect=attn"
  GraphOps.h.inc -gen-op-decls
  GraphOps.cpp.inc -gen-op-defs)

attn_add_mlir_library(AttnGraph
  Names.cpp
  Sizes.cpp
  LINK AttnRuntime
  DEPENDS AttnGraphGenerated)
