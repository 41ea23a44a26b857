#include <cstdlib>

#include "brokerd/broker.hpp"

int main() {
    return cordon::run_daemon([] {
        cordon::broker::Broker broker;
        cordon::serve_until_stopped();
        // Closing the sessions would cancel jobs in their callers' name. As after a crash, they
        // end as `sandbox_error`s.
        std::_Exit(EXIT_SUCCESS);
    });
}
