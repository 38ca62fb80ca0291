#pragma once

#pragma GCC visibility push(default)

namespace weft::detail {

enum class tls_role : bool { client, server };

}  // namespace weft::detail

#pragma GCC visibility pop
