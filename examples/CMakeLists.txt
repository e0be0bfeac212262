add_subdirectory(cpu)
add_subdirectory(explain)
add_subdirectory(runtimes)
