# Programs that run plans on the CPU and check their own results. They need only a compiler.
foreach(name call quickstart delta_rule gemm numerical_traps)
  dispatchplan_program(${name} ${name}.cpp)
  add_test(NAME cpu.${name} COMMAND ${name})
endforeach()

add_custom_target(run_quickstart COMMAND call COMMAND quickstart USES_TERMINAL)
