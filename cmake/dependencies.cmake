# The libraries that weft is built on. Both the build and the installed package read this file.

# weft_describe(NAME FIND arguments... [HEADER file] TARGETS targets... DEBIAN package [FLAGS flags...] [BUILD_ONLY])
# FIND is for find_package, and FLAGS link it for users of pkg-config. Users of an installed weft never need one that is
# BUILD_ONLY: it consists of headers, which no public header includes. With HEADER it has no CMake package, and FIND is
# the name of its library file.
macro(weft_describe name)
  cmake_parse_arguments(weft_${name} BUILD_ONLY "DEBIAN;HEADER" "FIND;TARGETS;FLAGS" ${ARGN})
endmacro()

weft_describe(threads FIND Threads TARGETS Threads::Threads DEBIAN libc6-dev FLAGS -pthread)
weft_describe(zlib FIND ZLIB TARGETS ZLIB::ZLIB DEBIAN zlib1g-dev FLAGS -lz)
weft_describe(protozero FIND Protozero TARGETS protozero::protozero DEBIAN libprotozero-dev BUILD_ONLY)
weft_describe(openssl FIND OpenSSL 3.0 TARGETS OpenSSL::SSL OpenSSL::Crypto DEBIAN libssl-dev FLAGS -lssl -lcrypto)
weft_describe(boost FIND Boost 1.81 CONFIG TARGETS Boost::headers DEBIAN libboost1.81-dev BUILD_ONLY)
weft_describe(idn2 FIND idn2 HEADER idn2.h TARGETS idn2::idn2 DEBIAN libidn2-dev FLAGS -lidn2)
weft_describe(nghttp2 FIND nghttp2 HEADER nghttp2/nghttp2.h TARGETS nghttp2::nghttp2 DEBIAN libnghttp2-dev FLAGS -lnghttp2)
weft_describe(psl FIND psl HEADER libpsl.h TARGETS psl::psl DEBIAN libpsl-dev FLAGS -lpsl)

# weft_find_c_library(LIBRARY HEADER TARGET)
# Sets LIBRARY_FOUND. If that is true, TARGET is defined.
function(weft_find_c_library library header target)
  find_path(${library}_INCLUDE_DIR ${header})
  find_library(${library}_LIBRARY ${library})
  if(${library}_INCLUDE_DIR AND ${library}_LIBRARY AND NOT TARGET ${target})
    add_library(${target} UNKNOWN IMPORTED)
    set_target_properties(${target} PROPERTIES
      IMPORTED_LOCATION ${${library}_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${${library}_INCLUDE_DIR})
  endif()
  set(${library}_FOUND FALSE PARENT_SCOPE)
  if(TARGET ${target})
    set(${library}_FOUND TRUE PARENT_SCOPE)
  endif()
endfunction()

# weft_find(PROBLEM LIBRARY NAMES...)
# Finds the dependencies of LIBRARY. PROBLEM becomes empty, or a sentence that says what to install.
function(weft_find problem library)
  set(missing "")
  set(debian_packages "")
  foreach(name IN LISTS ARGN)
    list(GET weft_${name}_FIND 0 package)
    if(weft_${name}_HEADER)
      weft_find_c_library(${package} ${weft_${name}_HEADER} ${weft_${name}_TARGETS})
    else()
      find_package(${weft_${name}_FIND} QUIET)
    endif()
    if(NOT ${package}_FOUND)
      string(REGEX MATCH "^[^;]+(;[0-9.]+)?" wanted "${weft_${name}_FIND}")
      string(REPLACE ";" " " wanted "${wanted}")
      list(APPEND missing "${wanted}")
      string(APPEND debian_packages " ${weft_${name}_DEBIAN}")
    endif()
  endforeach()
  set(${problem} "" PARENT_SCOPE)
  if(missing)
    list(JOIN missing " and " missing)
    set(${problem} "weft::${library} needs ${missing}. On Debian or Ubuntu: sudo apt-get install${debian_packages}"
      PARENT_SCOPE)
  endif()
endfunction()

# weft_add_stand_in(LIBRARY PROBLEM)
# For a library that cannot be had. Linking it is an error, in which CMake quotes the problem.
function(weft_add_stand_in library problem)
  add_library(weft::${library} INTERFACE IMPORTED ${ARGN})
  set_target_properties(weft::${library} PROPERTIES INTERFACE_LINK_LIBRARIES "${problem}")
endfunction()
