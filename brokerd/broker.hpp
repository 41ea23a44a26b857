// brokerd: admits callers, and routes each of their calls.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <optional>

#include "brokerd/request.hpp"
#include "common/live_policy.hpp"
#include "common/mcp/session.hpp"
#include "common/service.hpp"
#include "common/tenancy.hpp"

namespace cordon::broker {

class Broker {
public:
    Broker();

private:
    struct Connection {
        Identity caller;
        std::string tenant;  // empty if the caller is refused
        std::string refusal;
        std::shared_ptr<mcp::Session> session;
    };

    void accept(Fd socket);
    void settle_tenant(Connection& connection) const;
    void settle_all_tenants();
    [[nodiscard]] bool has_room_for(const Connection& newcomer) const;
    mcp::AllowancePtr allowance_for(const Connection& connection);
    void warm_template(const std::string& tenant);

    void handle(const Connection& connection, const mcp::CallPtr& call);
    bool handle_for_root(const Connection& connection, mcp::Call& call);

    LivePolicy policy_;
    Tenancy tenancy_;
    Clock::time_point names_resolved_;
    Store store_;
    Upstream spawner_;
    Jobs jobs_;
    Images images_;
    std::map<std::string, Clock::time_point> last_warmed_;  // by tenant
    std::map<std::optional<uid_t>, mcp::AllowancePtr> allowances_;
    std::list<Connection> connections_;
    Listener listener_;
};

}  // namespace cordon::broker
