// A call of a named operation. cordon-call sends "POST /operations/NAME" with the arguments as its
// body. It gets the service's status and, in chunks, its body; none of the service's headers. A
// Cordon-Error field, in the head or after the last chunk, says that we refused or broke off.
#pragma once

#include <memory>

#include "egressd/connection.hpp"

namespace cordon::egress {

std::unique_ptr<Exchange> make_call(Connection& connection);

}  // namespace cordon::egress
