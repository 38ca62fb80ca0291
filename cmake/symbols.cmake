# weft_add_symbolizer(TARGET)
# Tracebacks need names while `malloc` may be broken. GCC's libstdc++exp.a holds libbacktrace and a demangler that do
# without it. Both are plain C, so they serve Clang and libc++ too. They become one object of TARGET, under names of
# weft's: the installed package refers to no file of the toolchain, and a program can still use <stacktrace>.
function(weft_add_symbolizer target)
  set(compiler ${CMAKE_CXX_COMPILER})
  if(CMAKE_CXX_COMPILER_TARGET)
    list(APPEND compiler ${CMAKE_CXX_COMPILE_OPTIONS_TARGET}${CMAKE_CXX_COMPILER_TARGET})
  endif()
  execute_process(COMMAND ${compiler} -print-file-name=libstdc++exp.a
    OUTPUT_VARIABLE path OUTPUT_STRIP_TRAILING_WHITESPACE)
  cmake_path(GET path PARENT_PATH directory)
  find_file(WEFT_STDCXXEXP_LIBRARY libstdc++exp.a PATHS ${directory} NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
  if(NOT WEFT_STDCXXEXP_LIBRARY)
    message(WARNING "weft's tracebacks and profiles will have no names or lines. Those need GCC's libstdc++exp.a: "
      "install GCC 16, or set WEFT_STDCXXEXP_LIBRARY to that file.")
    return()
  endif()

  # src/unwind/libbacktrace.hpp declares these.
  set(gcc_names backtrace_create_state backtrace_pcinfo backtrace_syminfo cplus_demangle_v3_callback)
  set(weft_names backtrace_create_state backtrace_pcinfo backtrace_syminfo demangle)
  set(link_options "")
  set(objcopy_options --strip-debug --redefine-sym=dl_iterate_phdr=weft_list_current_module)
  foreach(gcc_name weft_name IN ZIP_LISTS gcc_names weft_names)
    list(APPEND link_options -Wl,--undefined=__glibcxx_${gcc_name})
    # GNU's objcopy matches a symbol by its new name, and LLVM's by its old one.
    list(APPEND objcopy_options --redefine-sym=__glibcxx_${gcc_name}=weft_${weft_name}
      --keep-global-symbol=weft_${weft_name} --keep-global-symbol=__glibcxx_${gcc_name})
  endforeach()
  set(object ${CMAKE_CURRENT_BINARY_DIR}/libbacktrace.o)
  add_custom_command(OUTPUT ${object} DEPENDS ${WEFT_STDCXXEXP_LIBRARY} VERBATIM
    COMMAND ${compiler} -r -nostdlib ${link_options} ${WEFT_STDCXXEXP_LIBRARY} -o ${object}
    COMMAND ${CMAKE_OBJCOPY} ${objcopy_options} ${object})
  target_sources(${target} PRIVATE ${object})
  target_compile_definitions(${target} PRIVATE WEFT_HAS_LIBBACKTRACE)
endfunction()
