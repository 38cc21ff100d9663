include(${CMAKE_CURRENT_LIST_DIR}/attnTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/AttnAddKernel.cmake)
