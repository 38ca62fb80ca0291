weft_add_library(weft "Go's runtime as a C++ library"
  LAYERS base platform stack timers unwind events sched traceback runtime sync chan time context io async net os diag synctest
  NEEDS threads zlib protozero)
weft_add_symbolizer(weft)
weft_wrap_standard_locks(weft)
weft_precompile_standard_headers(weft)

# A program pays for these only by linking them.
weft_add_library(gc "weft's garbage-collected heap" LAYERS heap gc ON weft)
weft_add_library(tls "TLS for weft" LAYERS tls ON weft NEEDS openssl)
weft_add_library(http "HTTP for weft" LAYERS http ON tls NEEDS boost zlib psl idn2 nghttp2)
# Static in every build: only an executable's `operator new` overrides that of a preloaded allocator.
weft_add_library(malloc_profile "Heap profiles of operator new" LAYERS malloc_profile ON weft STATIC
  LINK_OPTIONS -Wl,--undefined=weft_link_malloc_profile)
