// cordon-gatewayd: which route a request takes, and what it must show to get there.
#pragma once

#include "common/live_policy.hpp"
#include "gatewayd/files/uploads.hpp"
#include "gatewayd/health.hpp"
#include "gatewayd/http/server.hpp"
#include "gatewayd/mcp/endpoint.hpp"

namespace cordon::gateway {

class Gateway {
public:
    Gateway();
    // The policy, the certificate and the key of links. Throws Refusal, and keeps the old ones.
    void reload() { policy_.reload(); }
    // In Prometheus' text format.
    [[nodiscard]] std::string metrics() const;
    void examine_access(const Then<AccessReport>& done) { gatekeeper_.examine(done); }

private:
    enum class Needs { nothing, credential, download_link, upload_link };
    struct Route {
        std::string_view path;     // with a slash at its end, all below it
        std::string_view methods;  // as Allow lists them
        Needs needs;
        std::function<void(const Visit&)> serve;
    };

    [[nodiscard]] std::vector<Route> make_routes();
    [[nodiscard]] const Route& route_for(std::string_view path) const;
    void adopt(const Policy& policy);
    void serve(const TransactionPtr& http, Carrier carrier);
    void check_credential(const Route& route, const Visit& visit);
    [[nodiscard]] Grant grant_in(const Request& request, Grant::Kind kind) const;
    void enter(const Route& route, Visit visit, const std::optional<Principal>& principal);

    Server server_;
    LinkKey link_key_;
    LivePolicy policy_;
    Gatekeeper gatekeeper_;
    Background background_;
    Callers callers_;
    McpEndpoint mcp_;
    Uploads uploads_;
    Health health_;
    std::vector<Route> routes_;
};

}  // namespace cordon::gateway
