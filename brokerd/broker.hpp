// brokerd: admits callers, and routes each of their calls.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "brokerd/request.hpp"
#include "brokerd/roster.hpp"
#include "brokerd/seats.hpp"
#include "common/error.hpp"
#include "common/live_policy.hpp"
#include "common/mcp/session.hpp"
#include "common/service.hpp"

namespace cordon::broker {

class Broker {
public:
    Broker();

private:
    struct Connection {
        Identity caller;
        bool is_gateway = false;
        std::optional<Principal> principal;  // for whom the gateway has pinned it
        std::string tenant;                  // empty if the caller is refused
        std::optional<Refusal> refusal;
        // Until the roster is past it, `tenant` rests on lookups that are older than the
        // connection.
        std::optional<std::uint64_t> doubtful_round;
        std::vector<mcp::CallPtr> held;  // until then
        Seats::Seat seat;
        Seats::Seat principals_seat;
        mcp::AllowancePtr allowance;
        std::shared_ptr<mcp::Session> session;

        [[nodiscard]] Seats::Kind kind() const {
            return is_gateway ? Seats::for_gateway() : Seats::for_user(caller.uid, tenant.empty());
        }
    };

    void accept(Fd socket);
    void settle_tenant(Connection& connection) const;
    void settle_all_tenants();
    void put_policy_in_force();
    bool awaits_lookup(Connection& connection);
    void warm_template(const std::string& tenant);

    void handle(Connection& connection, const mcp::CallPtr& call);
    void act_for(Connection& connection, mcp::Call& call);
    void tell_readiness(const Connection& connection, const mcp::CallPtr& call);
    void require_provision_for(const Principal& principal) const;
    [[nodiscard]] Owner owner_of(const Connection& connection, const mcp::Call& call) const;
    [[nodiscard]] mcp::Json queue_status() const;
    bool handle_for_root(const Connection& connection, const mcp::CallPtr& call);

    Seats seats_;
    LivePolicy policy_;
    Roster roster_;
    std::vector<mcp::CallPtr> reloads_;  // answered once the policy is in force
    Store store_;
    Upstream spawner_;
    Jobs jobs_;
    Images images_;
    std::map<std::string, Clock::time_point> last_warmed_;  // by tenant
    std::list<Connection> connections_;
    Listener listener_;
};

}  // namespace cordon::broker
