#include "weft/base/clock.hpp"

namespace weft::detail {

constinit runtime_observers observer_state;

}  // namespace weft::detail
