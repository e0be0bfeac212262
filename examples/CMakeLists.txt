add_subdirectory(cpu)
add_subdirectory(explain)
add_subdirectory(runtimes)
add_subdirectory(own_planner)
