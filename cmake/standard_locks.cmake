include(CheckCXXSymbolExists)

# weft_wrap_standard_locks(TARGET)
# Has the linker redirect these functions to src/sync/standard_locks.cpp, in TARGET and in everything that links it.
function(weft_wrap_standard_locks target)
  set(mutex_functions lock trylock timedlock clocklock unlock)
  list(TRANSFORM mutex_functions PREPEND pthread_mutex_)
  set(rwlock_functions rdlock wrlock tryrdlock trywrlock timedrdlock timedwrlock clockrdlock clockwrlock unlock)
  list(TRANSFORM rwlock_functions PREPEND pthread_rwlock_)
  set(functions ${mutex_functions} ${rwlock_functions} pthread_once flockfile ftrylockfile funlockfile)

  set(CMAKE_REQUIRED_QUIET ON)
  check_cxx_symbol_exists(_LIBCPP_VERSION version WEFT_USES_LIBCXX)
  if(WEFT_USES_LIBCXX)
    foreach(member IN ITEMS 4lock 8try_lock 6unlock)
      list(APPEND functions _ZNSt3__115recursive_mutex${member}Ev)
    endforeach()
  endif()

  list(JOIN functions ",--wrap=" wrap_flags)
  # `--undefined` extracts the wrappers from a static weft, for archives that follow it on the command line.
  set(flags "--undefined=__wrap_pthread_once,--wrap=${wrap_flags}")
  target_link_options(${target} PUBLIC LINKER:${flags})
  set_property(TARGET ${target} PROPERTY WEFT_LINK_FLAGS -Wl,${flags})
  set_source_files_properties(sync/standard_locks.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()
