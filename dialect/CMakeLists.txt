add_subdirectory(CPU)
add_subdirectory(Graph)
add_subdirectory(Kernel)
add_subdirectory(SIMT)
