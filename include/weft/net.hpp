// TCP, UDP and Unix sockets, in blocking style.
#pragma once

#include "weft/io.hpp"
#include "weft/net/address.hpp"
#include "weft/net/conn.hpp"
#include "weft/net/descriptors.hpp"
#include "weft/net/listener.hpp"
#include "weft/net/options.hpp"
#include "weft/net/packet_conn.hpp"
