#include "brokerd/broker.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "brokerd/doorway.hpp"
#include "common/io.hpp"
#include "common/log.hpp"
#include "common/mcp/extensions.hpp"
#include "common/paths.hpp"
#include "common/protocol/spawn.hpp"

namespace cordon::broker {
namespace {

using mcp::Json;

constexpr std::chrono::seconds once_a_second{1};
constexpr std::size_t longest_greeting = 4 * kib;

void identify(const Request& request) {
    request.call->reply({{"tenant", request.owner.tenant}, {"uid", request.owner.uid}});
}

struct Route {
    std::string_view name;
    void (*serve)(const Request&);
    bool within_workspace = true;
};

// All that an admitted caller can ask.
constexpr auto routes = std::to_array<Route>({
    {"run_code", run_code},
    {"get_job", get_job},
    {"cancel_job", cancel_job},
    {"end_session", end_session},
    {"put_file", put_file},
    {"list_files", list_files},
    {"read_file", read_file},
    {"delete_file", delete_file},
    {"describe_environment", describe_environment, false},
    {mcp::list_resources, list_resources},
    {mcp::read_resource, read_resource},
    {mcp::begin_upload, begin_upload},
    {mcp::finish_upload, finish_upload},
    {mcp::open_file, open_file},
    {mcp::stat_file, stat_file},
    {mcp::match_files, match_files},
    {mcp::make_set, make_set},
    {mcp::read_set, read_set},
    {mcp::list_jobs, list_jobs},
    {mcp::read_output, read_output},
    {mcp::list_sessions, list_sessions},
    {mcp::run_probe, run_code},
    {mcp::run_in_data, run_code},
    {mcp::identify, identify, false},
});

const Route& route_for(const std::string& name) {
    for (const Route& route : routes) {
        if (route.name == name) return route;
    }
    throw std::logic_error{"the catalogue has it, but there is no route"};
}

}  // namespace

Broker::Broker()
    : policy_{[this](const Policy&) { post([this] { put_policy_in_force(); }); }},
      roster_{*policy_, [this] { settle_all_tenants(); }},
      store_{Upstream{"cordon-collectd", paths::collect_socket, large_message,
                      [this](Link& link) {
                          link.on<JobFinished>(
                              [this](const JobFinished& notice) { jobs_.on_finished(notice); });
                          link.on<CancelJob>([this](const auto& told) { jobs_.cancel(told.id); });
                          link.on<QueueChanged>([this](auto) { jobs_.on_queue_changed(); });
                          link.on_close([this] { jobs_.on_store_lost(); });
                      }}},
      spawner_{"cordon-spawnd", paths::spawn_socket, small_message,
               [this](Link& link) { link.on_close([this] { jobs_.on_spawner_lost(); }); }},
      jobs_{*policy_, store_, spawner_},
      images_{paths::images},
      listener_{[this](Fd socket) {
          try {
              accept(std::move(socket));
          } catch (const std::system_error& error) {
              log::warning(error.what());
          }
      }} {}

void Broker::put_policy_in_force() {
    roster_.renew([reloads = std::exchange(reloads_, {})] {
        for (const mcp::CallPtr& call : reloads) call->reply(Json::object());
    });
}

void Broker::settle_tenant(Connection& connection) const {
    // Whatever the policy says of its user, the gateway has no tenant of its own.
    if (connection.is_gateway) return;
    try {
        connection.tenant = roster_->tenant_of(connection.caller);
        connection.refusal.reset();
    } catch (const Refusal& refusal) {
        connection.tenant.clear();
        connection.refusal = refusal;
    }
}

// A new policy binds the connections that are open, too.
void Broker::settle_all_tenants() {
    for (Connection& connection : connections_) {
        settle_tenant(connection);
        connection.seat = seats_.take(connection.kind());
        if (const auto policy = policy_->find(connection.tenant)) {
            connection.session->set_max_line(policy->limits.request);
        }
        for (const mcp::CallPtr& call : std::exchange(connection.held, {})) {
            if (!call->is_pending()) continue;
            step(mcp::refusing(call), [&] { handle(connection, call); })();
        }
    }
    jobs_.dispatch();
}

// A user whom the policy names may have been created since the last lookup, and a directory may be
// back. Only callers whom that could concern wait for the next one.
bool Broker::awaits_lookup(Connection& connection) {
    if (connection.is_gateway) return false;
    if (!connection.refusal && connection.doubtful_round != roster_.rounds()) return false;
    if (roster_->may_yet_claim(connection.caller)) return roster_.refresh();
    connection.doubtful_round.reset();
    return false;
}

void Broker::accept(Fd socket) {
    Connection newcomer{.caller = identity_of(socket), .doubtful_round = roster_.rounds()};
    newcomer.is_gateway = is_local_user(newcomer.caller.uid, paths::gateway_user);
    settle_tenant(newcomer);
    if (!seats_.has_room(newcomer.kind())) {
        if (!newcomer.refusal) {
            return turn_away(socket,
                             {"busy", "Too many connections to Cordon are open; close some."});
        }
        roster_.refresh();  // for its next try
        return turn_away(socket, *newcomer.refusal);
    }
    newcomer.seat = seats_.take(newcomer.kind());
    newcomer.allowance = newcomer.is_gateway ? std::make_shared<mcp::Allowance>()
                                             : seats_.allowance_of_user(newcomer.caller.uid,
                                                                        newcomer.tenant.empty());
    const TenantPolicyPtr policy = policy_->find(newcomer.tenant);
    const std::size_t max_line = newcomer.is_gateway
                                     ? longest_greeting
                                     : (policy ? policy : policy_->defaults)->limits.request;
    // A list's iterators survive the splice below.
    std::list<Connection> staged{std::move(newcomer)};
    const auto connection = staged.begin();
    Fd output = duplicate(socket);
    connection->session = mcp::Session::open(
        std::move(socket), std::move(output),
        {.max_line = max_line,
         .allowance = connection->allowance,
         .offers_extensions = true,
         .handle = [this, connection](const mcp::CallPtr& call) { handle(*connection, call); },
         .caught_up = [this] { store_.send_what_may_go(); },
         .closed =
             [this, connection] {
                 connections_.erase(connection);
                 post([this] { store_.send_what_may_go(); });
             }});
    connections_.splice(connections_.end(), staged);
}

// Any request is a sign that a job may follow, and a template is slow to start.
void Broker::warm_template(const std::string& tenant) {
    Clock::time_point& last = last_warmed_[tenant];
    if (Clock::now() - last < once_a_second) return;
    last = Clock::now();
    spawner_.link().notify(ExpectTenant{tenant});
}

void Broker::handle(Connection& connection, const mcp::CallPtr& call) {
    if (handle_for_root(connection, call)) return;
    if (call->name() == mcp::act_for) return act_for(connection, *call);
    if (call->name() == mcp::readiness) return tell_readiness(connection, call);
    if (awaits_lookup(connection)) return connection.held.push_back(call);
    if (connection.refusal) throw Refusal{*connection.refusal};
    const Owner owner = owner_of(connection, *call);
    TenantPolicyPtr policy = policy_->find(connection.tenant);
    if (!policy) throw Refusal{"unavailable", "The policy is being reloaded; try again."};

    const Route& route = route_for(call->name());
    if (route.within_workspace && policy->require_workspace && owner.workspace.empty()) {
        throw Refusal{"invalid_argument",
                      "This tenant requires a workspace: the application must pass --workspace "
                      "KEY, or _meta[\"cordon/workspace\"] on each request."};
    }
    if (!store_.has_room_for({owner.tenant, owner.workspace})) {
        throw Refusal{"busy", "Cordon is overloaded; try again shortly."};
    }
    warm_template(connection.tenant);
    route.serve({call, owner, std::move(policy), store_, jobs_, images_});
}

void Broker::act_for(Connection& connection, mcp::Call& call) {
    if (!connection.is_gateway || connection.principal) {
        throw Refusal{"access_denied", "Only the gateway may ask this, once on a connection."};
    }
    const Json& named = call.arguments();
    const Principal principal{named.at("tenant"), named.at("workspace"), named.at("subject")};
    require_provision_for(principal);
    if (!seats_.has_room(Seats::for_principal(principal))) {
        throw Refusal{"busy", "Too many connections to Cordon are open; close some."};
    }
    connection.principal = principal;
    connection.tenant = principal.tenant;
    connection.principals_seat = seats_.take(Seats::for_principal(principal));
    connection.allowance->put_within(seats_.allowance_of(principal));
    connection.session->set_max_line(policy_->require(principal.tenant)->limits.request);
    call.reply(Json::object());
}

// The view would not show that collectd has stopped answering.
void Broker::tell_readiness(const Connection& connection, const mcp::CallPtr& call) {
    if (!connection.is_gateway) throw Refusal{"access_denied", "Only the gateway may ask this."};
    store_.link().call(
        GetQueue{}, step(mcp::refusing(call), [call](const Queue& queue) {
            call->reply({{"draining", queue.is_draining}, {"cut_off", queue.is_cut_off}});
        }));
}

void Broker::require_provision_for(const Principal& principal) const {
    if (is_provided_for(principal, *policy_, paths::keys)) return;
    if (policy_->is_out_of_service(principal.tenant)) {
        throw Refusal{"unavailable", policy_->outages.at(principal.tenant).explanation()};
    }
    throw Refusal{"access_denied",
                  "The key has been revoked, or the policy in force does not admit this caller. "
                  "If it has just been changed, an admin must run `sudo cordon policy reload`."};
}

Owner Broker::owner_of(const Connection& connection, const mcp::Call& call) const {
    if (!connection.is_gateway) {
        if (is_issuers_workspace(call.workspace())) {
            throw Refusal{"access_denied",
                          "That workspace belongs to someone who signs in with a token."};
        }
        return {connection.tenant, call.workspace(), connection.caller.uid};
    }
    if (!connection.principal) {
        throw Refusal{"access_denied", "The gateway's user can only act for someone else."};
    }
    const Principal& principal = *connection.principal;
    require_provision_for(principal);
    if (!call.workspace().empty() && call.workspace() != principal.workspace) {
        throw Refusal{"access_denied",
                      "This caller has one workspace; leave _meta[\"cordon/workspace\"] out."};
    }
    return {principal.tenant, principal.workspace, connection.caller.uid, principal.subject};
}

bool Broker::handle_for_root(const Connection& connection, const mcp::CallPtr& call) {
    if (call->name() != mcp::reload_policy && call->name() != mcp::queue_status) return false;
    if (connection.caller.uid != 0) throw Refusal{"access_denied", "Only root may ask this."};
    if (call->name() == mcp::reload_policy) {
        policy_.reload();
        reloads_.push_back(call);
        return true;
    }
    jobs_.load([this, call](const auto&) { call->reply(queue_status()); });
    return true;
}

Json Broker::queue_status() const {
    Json result{{"connections", connections_.size()},
                {"draining", jobs_.is_draining()},
                {"tenants", Json::object()}};
    for (const auto& [tenant, figures] : jobs_.figures()) {
        result["tenants"][tenant] = {
            {"queued", figures.queued}, {"running", figures.running}, {"busy", figures.busy}};
    }
    return result;
}

}  // namespace cordon::broker
