// The way to an allowed origin: a CONNECT tunnel for TLS, or one request of plain HTTP.
#pragma once

#include <memory>

#include "egressd/connection.hpp"

namespace cordon::egress {

std::unique_ptr<Exchange> make_tunnel(Connection& connection);

}  // namespace cordon::egress
