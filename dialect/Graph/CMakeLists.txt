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

# One {"name", "text"} for each file of the standard library.
file(GLOB libraries CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/stdlib/*.mlir)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${libraries})
set(entries "")
foreach(library IN LISTS libraries)
  get_filename_component(name ${library} NAME_WE)
  file(READ ${library} text)
  string(APPEND entries "{\"${name}\", R\"mlir(${text})mlir\"},\n")
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/Graph/StandardLibrary.inc
  CONTENT "@entries@" @ONLY)

attn_add_mlir_library(AttnGraph
  Builder.cpp
  Calls.cpp
  Constraints.cpp
  Domain.cpp
  Elementwise.cpp
  Exclusion.cpp
  Expression.cpp
  ExpressionParser.cpp
  ExpressionPrinter.cpp
  Formula.cpp
  GraphDialect.cpp
  GraphOps.cpp
  GraphParser.cpp
  GraphPrinter.cpp
  Hints.cpp
  Import.cpp
  IndexSpace.cpp
  Names.cpp
  OpParser.cpp
  Operators.cpp
  Pattern.cpp
  Ranges.cpp
  Signature.cpp
  SizeParser.cpp
  Sizes.cpp
  LINK AttnRuntime
  DEPENDS AttnGraphGenerated)
