// All that collectd can be asked: one table for brokerd, and one for root.
#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <memory>

#include "collectd/housekeeping.hpp"
#include "collectd/jobs.hpp"
#include "collectd/store.hpp"
#include "collectd/uploads.hpp"

namespace cordon::collect {

class Server {
public:
    Server(Store& store, uid_t broker, std::function<void()> reload_policy);

    // Turns away any peer but those two.
    void accept(Fd socket, uid_t peer);

private:
    struct Connection {
        std::shared_ptr<Link> link;
        std::map<StagingId, std::unique_ptr<StagingDirectory>> unused_staging;
    };

    void serve_broker(Link& link);
    void serve_spawnd(Connection& connection);
    void serve_admin(Link& link);
    template <class Request, class Reader>
    void serve_from_a_thread(Link& link, Reader read);

    Store& store_;
    uid_t broker_;
    std::function<void()> reload_policy_;
    Uploads uploads_;
    Jobs jobs_;
    Housekeeping housekeeping_;
    std::map<const Link*, Connection> connections_;
};

}  // namespace cordon::collect
