// How tools/gdb/weft_gdb.py finds its way with no debug information: a part of weft exports a table of offsets, sizes
// and addresses, which ends with an entry that has no name.
#pragma once

#include <cstdint>

#pragma GCC visibility push(default)

namespace weft::detail {

struct debugger_fact {
  const char* name = nullptr;
  std::uintptr_t value = 0;
};

}  // namespace weft::detail

#pragma GCC visibility pop
