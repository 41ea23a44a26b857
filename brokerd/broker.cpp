#include "brokerd/broker.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/io.hpp"
#include "common/log.hpp"
#include "common/mcp/extensions.hpp"
#include "common/paths.hpp"
#include "common/protocol/spawn.hpp"

namespace cordon::broker {
namespace {

using mcp::Json;

constexpr std::size_t max_connections = 4096;
constexpr std::size_t max_connections_per_user = 256;
constexpr std::size_t max_refused = 64;
constexpr std::size_t max_refused_per_user = 4;
constexpr std::chrono::seconds once_a_second{1};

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
    {mcp::list_jobs, list_jobs},
    {mcp::identify, identify, false},
});

const Route& route_for(const std::string& name) {
    for (const Route& route : routes) {
        if (route.name == name) return route;
    }
    throw std::logic_error{"the catalogue has it, but there is no route"};
}

// As of connect(), by the kernel's word.
Identity identity_of(const Fd& socket) {
    ucred peer{};
    socklen_t size = sizeof peer;
    check(::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size), "identify a caller");
    size = 0;
    ::getsockopt(socket.get(), SOL_SOCKET, SO_PEERGROUPS, nullptr, &size);  // gives the size
    std::vector<gid_t> groups(size / sizeof(gid_t));
    check(::getsockopt(socket.get(), SOL_SOCKET, SO_PEERGROUPS, groups.data(), &size),
          "read a caller's groups");
    groups.push_back(peer.gid);
    return {peer.uid, std::move(groups)};
}

// No request has been read, so the error has no id.
void turn_away(const Fd& socket, const std::string& code, const std::string& message) {
    const Json error{{"code", 1}, {"message", message}, {"data", {{"code", code}}}};
    const std::string line = mcp::message_line({{"error", error}}) + '\n';
    ::send(socket.get(), line.data(), line.size(), MSG_NOSIGNAL);
}

}  // namespace

Broker::Broker()
    : policy_{[this](const Policy&) { post([this] { settle_all_tenants(); }); }},
      tenancy_{*policy_},
      store_{Upstream{"cordon-collectd", paths::collect_socket, large_message,
                      [this](Link& link) {
                          link.on<JobFinished>(
                              [this](const JobFinished& notice) { jobs_.on_finished(notice.job); });
                          link.on_close([this] { jobs_.on_store_lost(); });
                      }}},
      spawner_{"cordon-spawnd", paths::spawn_socket},
      jobs_{*policy_, store_, spawner_},
      images_{paths::images},
      listener_{[this](Fd socket) {
          try {
              accept(std::move(socket));
          } catch (const std::system_error& error) {
              log::warning(error.what());
          }
      }} {}

void Broker::settle_tenant(Connection& connection) const {
    try {
        connection.tenant = tenancy_.tenant_of(connection.caller);
    } catch (const Refusal& refusal) {
        connection.tenant.clear();
        connection.refusal = refusal.what();
    }
}

// A new policy binds the connections that are open, too.
void Broker::settle_all_tenants() {
    tenancy_ = Tenancy{*policy_};
    names_resolved_ = Clock::now();
    for (Connection& connection : connections_) {
        settle_tenant(connection);
        if (const auto policy = policy_->find(connection.tenant)) {
            connection.session->set_max_line(policy->limits.request);
        }
    }
    jobs_.dispatch();
}

bool Broker::has_room_for(const Connection& newcomer) const {
    const auto count = [&](auto matches) -> std::size_t {
        return std::count_if(connections_.begin(), connections_.end(), matches);
    };
    const uid_t uid = newcomer.caller.uid;
    const std::size_t own = count([&](const Connection& c) { return c.caller.uid == uid; });
    if (uid == 0) return own < max_connections_per_user;  // an admin always gets in
    if (!newcomer.tenant.empty()) {
        return own < max_connections_per_user && connections_.size() < max_connections;
    }
    return own < max_refused_per_user &&
           count([](const Connection& c) { return c.tenant.empty(); }) < max_refused;
}

// All refused callers share one, since any user may have a range of uids.
mcp::AllowancePtr Broker::allowance_for(const Connection& connection) {
    std::erase_if(allowances_, [](const auto& entry) { return entry.second.use_count() == 1; });
    std::optional<uid_t> key;
    if (!connection.tenant.empty() || connection.caller.uid == 0) key = connection.caller.uid;
    return allowances_.try_emplace(key, std::make_shared<mcp::Allowance>()).first->second;
}

void Broker::accept(Fd socket) {
    // A user whom the policy names may have been created since it was read.
    if (!tenancy_.unknown_names().empty() && Clock::now() - names_resolved_ > once_a_second) {
        settle_all_tenants();
    }
    Connection newcomer{.caller = identity_of(socket)};
    settle_tenant(newcomer);
    if (!has_room_for(newcomer)) {
        if (newcomer.tenant.empty()) return turn_away(socket, "access_denied", newcomer.refusal);
        return turn_away(socket, "busy", "Too many connections to Cordon are open; close some.");
    }
    const TenantPolicyPtr policy = policy_->find(newcomer.tenant);
    // A list's iterators survive the splice below.
    std::list<Connection> staged{std::move(newcomer)};
    const auto connection = staged.begin();
    Fd output = duplicate(socket);
    connection->session = mcp::Session::open(
        std::move(socket), std::move(output),
        {.max_line = (policy ? policy : policy_->defaults)->limits.request,
         .allowance = allowance_for(*connection),
         .offers_extensions = true,
         .handle = [this, connection](const mcp::CallPtr& call) { handle(*connection, call); },
         .closed = [this, connection] { connections_.erase(connection); }});
    connections_.splice(connections_.end(), staged);
}

// Any request is a sign that a job may follow, and a template is slow to start.
void Broker::warm_template(const std::string& tenant) {
    Clock::time_point& last = last_warmed_[tenant];
    if (Clock::now() - last < once_a_second) return;
    last = Clock::now();
    spawner_.link().notify(ExpectTenant{tenant});
}

void Broker::handle(const Connection& connection, const mcp::CallPtr& call) {
    if (handle_for_root(connection, *call)) return;
    if (connection.tenant.empty()) throw Refusal{"access_denied", connection.refusal};
    TenantPolicyPtr policy = policy_->find(connection.tenant);
    if (!policy) throw Refusal{"unavailable", "The policy is being reloaded; try again."};

    const Route& route = route_for(call->name());
    if (route.within_workspace && policy->require_workspace && call->workspace().empty()) {
        throw Refusal{"invalid_argument",
                      "This tenant requires a workspace: the application must pass --workspace "
                      "KEY, or _meta[\"cordon/workspace\"] on each request."};
    }
    if (store_.is_overloaded()) throw Refusal{"busy", "Cordon is overloaded; try again shortly."};
    warm_template(connection.tenant);
    const Owner owner{connection.tenant, call->workspace(), connection.caller.uid};
    route.serve({call, owner, std::move(policy), store_, jobs_, images_});
}

bool Broker::handle_for_root(const Connection& connection, mcp::Call& call) {
    if (call.name() != mcp::reload_policy && call.name() != mcp::queue_status) return false;
    if (connection.caller.uid != 0) throw Refusal{"access_denied", "Only root may ask this."};
    Json result = Json::object();
    if (call.name() == mcp::reload_policy) {
        policy_.reload();
        settle_all_tenants();  // now, so that the reply means that it is in force
    } else {
        result = {{"connections", connections_.size()}, {"tenants", Json::object()}};
        for (const auto& [tenant, figures] : jobs_.figures()) {
            result["tenants"][tenant] = {
                {"queued", figures.queued}, {"running", figures.running}, {"busy", figures.busy}};
        }
    }
    call.reply(std::move(result));
    return true;
}

}  // namespace cordon::broker
