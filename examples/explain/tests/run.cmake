# cmake -DTOOL=<program> -DSUBJECT=<name> -P run.cmake: runs the calls in <name>.txt, or for the
# subject `help` those that --help shows.
#
#   exit 1: grid --device cuda ...   a call in CMake's quoting, and its exit status
#   key=value                        a line that it prints; `...` stands for any text
#   no key                           a key that it does not print
cmake_minimum_required(VERSION 3.21)

# The form of every output, whatever the command.
function(check_form status text errors)
  if(status EQUAL 2)
    if(NOT text STREQUAL "" OR NOT errors MATCHES "^dispatchplan: [ -~]+\n$")
      message(SEND_ERROR "${call}\nshould print one plain line, to stderr:\n${text}${errors}")
    endif()
    return()
  endif()
  set(start "^outcome=(launch|skip|ok)\n")
  if(status EQUAL 1)
    set(start "^outcome=refused\nerror=[^\n]")
  endif()
  string(REGEX REPLACE "=[^\n]*\n" ";" keys "${text}")
  set(distinct "${keys}")
  list(REMOVE_DUPLICATES distinct)
  if(NOT text MATCHES "${start}" OR NOT keys MATCHES "^[-a-z0-9_./;]+$" OR NOT keys STREQUAL distinct
     OR NOT errors STREQUAL "")
    message(SEND_ERROR "${call}\nshould print its outcome, and each key once:\n${text}${errors}")
  endif()
endfunction()

if(SUBJECT STREQUAL help)
  execute_process(COMMAND ${TOOL} --help OUTPUT_VARIABLE help COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "\\$ dispatchplan [^\n]+(\n[a-z_]+=[^\n]+)+" examples "${help}")
  list(LENGTH examples count)
  if(NOT count EQUAL 15)
    message(FATAL_ERROR "--help should show an example for each of 15 commands:\n${help}")
  endif()
  string(REGEX REPLACE "\\$ dispatchplan ([^\n]+\noutcome=refused)" "exit 1: \\1"
         lines "${examples}")
  string(REPLACE "$ dispatchplan" "exit 0:" lines "${lines}")
  string(REPLACE "\n" ";" lines "${lines}")
else()
  file(STRINGS ${CMAKE_CURRENT_LIST_DIR}/${SUBJECT}.txt lines REGEX "^[^#]")
endif()

foreach(line IN LISTS lines)
  if(line MATCHES "^exit ([0-9]): *(.*)")
    set(call "${line}")
    set(wanted ${CMAKE_MATCH_1})
    cmake_language(EVAL CODE "execute_process(COMMAND \"${TOOL}\" ${CMAKE_MATCH_2}
                   RESULT_VARIABLE status OUTPUT_VARIABLE text ERROR_VARIABLE errors)")
    if(NOT status STREQUAL wanted)
      message(SEND_ERROR "${call}\nended with ${status}:\n${text}${errors}")
    endif()
    check_form("${status}" "${text}" "${errors}")
  elseif(line MATCHES "^no (.*)")
    if("\n${text}" MATCHES "\n${CMAKE_MATCH_1}=")
      message(SEND_ERROR "${call}\nshould print ${line}:\n${text}")
    endif()
  else()
    string(REGEX REPLACE "[|^*?()+]" "\\\\\\0" pattern "${line}")
    string(REPLACE "..." "[^\n]*" pattern "${pattern}")
    if(NOT "\n${text}${errors}" MATCHES "\n${pattern}\n")
      message(SEND_ERROR "${call}\nshould print ${line}:\n${text}${errors}")
    endif()
  endif()
endforeach()
