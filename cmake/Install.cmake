include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(targets attn_runtime)
if(ATTN_BUILD_COMPILER)
  list(APPEND targets attn attn-compile attn-lsp-server attn-opt attn-run)
  if(TARGET attn_mlir)
    list(APPEND targets attn_mlir)
    # These include each other by short paths, so they get a root of their own.
    set(root ${CMAKE_INSTALL_INCLUDEDIR}/attn-mlir)
    target_include_directories(attn_mlir INTERFACE $<INSTALL_INTERFACE:${root}>)
    foreach(folder Graph Kernel Tile)
      install(DIRECTORY dialect/${folder} ${PROJECT_BINARY_DIR}/generated/${folder}
        DESTINATION ${root} FILES_MATCHING REGEX "\\.(h|h\\.inc|td)$")
    endforeach()
    install(FILES lib/FrontEnd/FrontEnd.h DESTINATION ${root}/FrontEnd)
    install(FILES lib/Runtime/Signature.h lib/Runtime/SizeExpr.h DESTINATION ${root}/Runtime)
  endif()
  # LLVM's libraries are outside the loader's search path.
  set_target_properties(${targets} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(DIRECTORY docs examples stdlib TYPE DOC)
  install(FILES README.md TYPE DOC)
endif()
install(TARGETS ${targets} EXPORT attn
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/attn TYPE INCLUDE)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/attn)
install(EXPORT attn NAMESPACE attn:: FILE attnTargets.cmake DESTINATION ${package})
write_basic_package_version_file(attnConfigVersion.cmake
  COMPATIBILITY SameMinorVersion)
install(FILES cmake/attnConfig.cmake cmake/AttnAddKernel.cmake
  ${PROJECT_BINARY_DIR}/attnConfigVersion.cmake DESTINATION ${package})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "attn maintainers")
  set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "compiler for attention layers")
  set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "attn compiles the plain equations of an \
attention layer\ninto fused kernels that never store the scores.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "cmake, g++")
  include(CPack)
endif()
