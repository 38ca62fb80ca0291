# How each of weft's libraries is defined. src/CMakeLists.txt lists them, and install.cmake installs them.

# The folders of platform/ that serve this target.
string(TOLOWER "${CMAKE_SYSTEM_NAME}" weft_os)
string(TOLOWER "${CMAKE_SYSTEM_PROCESSOR}" weft_cpu)
string(REPLACE amd64 x86_64 weft_cpu "${weft_cpu}")
foreach(port IN ITEMS "${weft_os}" "${weft_cpu}")
  if(NOT IS_DIRECTORY ${PROJECT_SOURCE_DIR}/src/platform/${port})
    message(FATAL_ERROR "weft has no port to ${port}: it would live in src/platform/${port}")
  endif()
endforeach()

# What all code that includes weft's headers is compiled with.
function(weft_add_usage_requirements target)
  target_include_directories(${target} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  # Wraps <errno.h>, so that errno stays right after a goroutine has changed thread.
  target_include_directories(${target} SYSTEM PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include/weft/shim>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/weft/shim>)
  target_compile_features(${target} PUBLIC cxx_std_23)
  # No frame may step over a stack's guard.
  target_compile_options(${target} PUBLIC $<$<COMPILE_LANGUAGE:C,CXX>:-fstack-clash-protection>)
  target_link_libraries(${target} PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
  if(WEFT_CHECKED)
    # Tests include private headers, and must see them as the library does.
    target_compile_definitions(${target} PUBLIC $<BUILD_INTERFACE:WEFT_CHECKED=1>)
  endif()
  if(WEFT_RACE_POINTS)
    target_compile_definitions(${target} PUBLIC $<BUILD_INTERFACE:WEFT_RACE_POINTS=1>)
  endif()
endfunction()

# weft_compile_layers(TARGET LAYERS...)
function(weft_compile_layers target)
  foreach(layer IN LISTS ARGN)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${layer}/*.cpp ${layer}/*.S)
    foreach(source IN LISTS sources)
      if(NOT source MATCHES "^platform/[^/]+/" OR source MATCHES "^platform/(${weft_os}|${weft_cpu})/")
        target_sources(${target} PRIVATE ${source})
        set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${layer})
      endif()
    endforeach()
  endforeach()
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON  # A static weft may end up in a plug-in.
    DEFINE_SYMBOL ""              # The static and the shared library are made of the same objects.
    CXX_VISIBILITY_PRESET hidden  # Headers mark what is exported, with `#pragma GCC visibility`.
    VISIBILITY_INLINES_HIDDEN ON
    UNITY_BUILD_MODE GROUP)
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  # A shared weft reaches its own functions and thread-locals as directly as a static one.
  target_compile_options(${target} PRIVATE
    $<$<COMPILE_LANGUAGE:CXX>:-fno-semantic-interposition -fno-plt -ftls-model=initial-exec>)
  weft_add_usage_requirements(${target})
  weft_enable_warnings(${target})
endfunction()

# Sets REASON to why an optional library is left out, or to nothing. It is an error if the user insisted on it.
function(weft_find_optional reason name base)
  string(TOUPPER WEFT_WITH_${name} option)
  set(default AUTO)
  if(WEFT_BUILD_TESTS)
    set(default ON)  # Or its tests would be left out unseen.
  endif()
  set(${option} ${default} CACHE STRING "Build weft::${name}: ON, OFF, or AUTO if its dependencies are there")
  string(TOUPPER "${${option}}" wanted)
  get_property(problem GLOBAL PROPERTY weft_${base}_problem)
  if(NOT wanted)
    set(problem "weft::${name} is turned off by ${option}")
  elseif(problem)
    set(problem "weft::${name} needs weft::${base}, and ${problem}")
  else()
    weft_find(problem ${name} ${ARGN})
  endif()
  if(problem AND wanted AND NOT wanted STREQUAL "AUTO")
    message(FATAL_ERROR "${problem}")
  endif()
  set(${reason} "${problem}" PARENT_SCOPE)
endfunction()

# weft_add_library(NAME DESCRIPTION LAYERS folders... [ON base] [NEEDS dependencies...]
#                  [STATIC] [LINK_OPTIONS options...])
# Defines weft::NAME from those folders of src/. The dependencies are those of dependencies.cmake. The link options
# are for its users.
#
# A library that stands ON another is optional, and its target is weft-NAME. Its sources belong to weft-NAME-objects,
# which is the target to give further compile options.
function(weft_add_library name description)
  cmake_parse_arguments(arg STATIC ON "LAYERS;NEEDS;LINK_OPTIONS" ${ARGN})
  foreach(layer IN LISTS arg_LAYERS)
    set_property(GLOBAL PROPERTY weft_library_of_${layer} weft::${name})
  endforeach()
  set_property(GLOBAL APPEND PROPERTY weft_libraries ${name})

  if(arg_ON)
    weft_find_optional(problem ${name} ${arg_ON} ${arg_NEEDS})
    if(problem)
      message(STATUS "Left out: ${problem}")
      set_property(GLOBAL PROPERTY weft_${name}_problem "${problem}")
      if(NOT PROJECT_IS_TOP_LEVEL)
        weft_add_stand_in(${name} "${problem}" GLOBAL)
      endif()
      return()
    endif()
    set(target weft-${name})
    set(objects ${target}-objects)
    add_library(${objects} OBJECT)
    set(type "")
    if(arg_STATIC)
      set(type STATIC)
    endif()
    add_library(${target} ${type} $<TARGET_OBJECTS:${objects}>)
    target_link_options(${target} INTERFACE ${arg_LINK_OPTIONS})
    target_link_libraries(${target} PUBLIC weft::${arg_ON})
  else()
    weft_find(problem ${name} ${arg_NEEDS})
    if(problem)
      message(FATAL_ERROR "${problem}")
    endif()
    set(target ${name})
    set(objects ${name})
    add_library(${target})
  endif()
  add_library(weft::${name} ALIAS ${target})
  weft_compile_layers(${objects} ${arg_LAYERS})

  foreach(dependency IN LISTS arg_NEEDS)
    foreach(imported IN LISTS weft_${dependency}_TARGETS)
      if(weft_${dependency}_BUILD_ONLY)
        set(imported $<BUILD_INTERFACE:${imported}>)
      endif()
      target_link_libraries(${objects} PRIVATE ${imported})
      target_link_libraries(${target} PRIVATE ${imported})
    endforeach()
  endforeach()

  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${name}
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
    WEFT_DESCRIPTION "${description}"
    WEFT_BASE "${arg_ON}"
    WEFT_NEEDS "${arg_NEEDS}"
    WEFT_LINK_OPTIONS "${arg_LINK_OPTIONS}")
  if(BUILD_SHARED_LIBS)
    # The runtime's threads outlive a dlclose.
    target_link_options(${target} PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic-functions)
    set(version_script ${CMAKE_CURRENT_BINARY_DIR}/exports.map)
    configure_file(${PROJECT_SOURCE_DIR}/cmake/exports.map.in ${version_script} @ONLY)
    target_link_options(${target} PRIVATE LINKER:--version-script=${version_script})
    set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${version_script})
  endif()
endfunction()
