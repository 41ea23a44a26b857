#include <sys/resource.h>

#include <cstdlib>

#include "brokerd/broker.hpp"

int main() {
    return cordon::run_daemon([] {
        // Two descriptors for each connection are more than the usual soft limit.
        rlimit files{};
        cordon::check(::getrlimit(RLIMIT_NOFILE, &files), "read the limit of open files");
        files.rlim_cur = files.rlim_max;
        cordon::check(::setrlimit(RLIMIT_NOFILE, &files), "raise the limit of open files");

        cordon::broker::Broker broker;
        cordon::serve_until_stopped();
        // Closing the sessions would cancel jobs in their callers' name. As after a crash, they
        // end as `sandbox_error`s.
        std::_Exit(EXIT_SUCCESS);
    });
}
