include("${CMAKE_CURRENT_LIST_DIR}/dispatchplan-targets.cmake")
