# weft as a new user gets it. `./dev matrix packages` runs these alone.

# weft_add_package_test(NAME SCRIPT COMPILER ARGUMENTS...)
function(weft_add_package_test name script compiler)
  add_test(NAME package.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${ARGN})
  set_tests_properties(package.${name} PROPERTIES LABELS package ENVIRONMENT CXX=${compiler} TIMEOUT 900)
endfunction()

weft_add_package_test(vendored vendored.sh ${CMAKE_CXX_COMPILER})
weft_add_package_test(installed installed.sh ${CMAKE_CXX_COMPILER} ${PROJECT_BINARY_DIR})
weft_add_package_test(header_cost header_cost.sh ${CMAKE_CXX_COMPILER})
weft_add_package_test(options options.sh ${CMAKE_CXX_COMPILER})
weft_add_package_test(mistakes mistakes.sh ${CMAKE_CXX_COMPILER})
set_tests_properties(package.vendored PROPERTIES COST 1000)  # The longest starts first.

if(EXISTS /var/lib/dpkg/status)
  weft_add_package_test(debian debian.sh ${CMAKE_CXX_COMPILER} ${PROJECT_BINARY_DIR})
  # Both write the build's install manifest.
  set_tests_properties(package.installed package.debian PROPERTIES RESOURCE_LOCK install)
endif()
