#include "gatewayd/gateway.hpp"

#include <fmt/core.h>

#include "gatewayd/files/download.hpp"
#include "gatewayd/files/upload_page.hpp"
#include "gatewayd/librechat/code_api.hpp"
#include "gatewayd/site.hpp"

namespace cordon::gateway {
namespace {

constexpr Places disk_readers{.usual = 2, .most = 4};

bool is_listed(std::string_view method, std::string_view methods) {
    return fmt::format(", {},", methods).find(fmt::format(", {},", method)) != std::string::npos;
}

}  // namespace

// All that can be asked over HTTP.
std::vector<Gateway::Route> Gateway::make_routes() {
    const auto health = [this](const Visit& visit) { health_.serve(visit.http); };
    const auto metadata = [this](const Visit& visit) {
        visit.http->respond(Response::json(200, gatekeeper_.resource_metadata(visit.base_url)));
    };
    const auto messages = [this](const Visit& visit) { mcp_.serve(visit); };
    const auto files = [this](const Visit& visit) {
        visit.request().method == "PUT" ? uploads_.put(visit) : uploads_.report(visit);
    };
    const auto file = [](const Visit& visit) {
        send_file(visit, std::string{visit.request().path().substr(sizeof "/files")});
    };
    const auto download = [this](const Visit& visit) {
        send_file(visit, grant_in(visit.request(), Grant::Kind::download).file_id);
    };
    const auto upload = [](const Visit& visit) {
        visit.request().method == "PUT" ? Uploads::put_whole(visit)
                                        : visit.http->respond(upload_page());
    };
    const auto for_librechat = [this](void (*route)(const Visit&, Callers&)) {
        return [this, route](const Visit& visit) { route(visit, callers_); };
    };
    return {
        {"/healthz", "GET, HEAD", Needs::nothing, health},
        {"/.well-known/oauth-protected-resource", "GET, HEAD", Needs::nothing, metadata},
        {"/.well-known/oauth-protected-resource/mcp", "GET, HEAD", Needs::nothing, metadata},
        {"/mcp", "POST", Needs::credential, messages},
        {"/files", "GET, PUT", Needs::credential, files},
        {"/files/", "GET, HEAD", Needs::credential, file},
        {"/download", "GET, HEAD", Needs::download_link, download},
        {"/upload", "GET, HEAD, PUT", Needs::upload_link, upload},
        {"/v1/exec", "POST", Needs::credential, for_librechat(librechat::run)},
        {"/v1/upload", "POST", Needs::credential, for_librechat(librechat::upload)},
        {"/v1/upload/batch", "POST", Needs::credential, for_librechat(librechat::upload)},
        {"/v1/download/", "GET, HEAD", Needs::credential, for_librechat(librechat::download)},
        {"/v1/sessions/", "GET, DELETE", Needs::credential, for_librechat(librechat::manage)},
        {"/v1/files/", "DELETE", Needs::credential, for_librechat(librechat::manage)},
    };
}

Gateway::Gateway()
    : server_{[this](const TransactionPtr& http, Carrier carrier) {
          step(failing(http), [&] { serve(http, carrier); })();
      }},
      link_key_{LinkKey::of_this_host()},
      policy_{[this](const Policy& policy) { adopt(policy); }},
      gatekeeper_{*policy_},
      background_{disk_readers},
      callers_{*policy_},
      mcp_{link_key_},
      routes_{make_routes()} {}

void Gateway::adopt(const Policy& policy) {
    const LinkKey key = LinkKey::of_this_host();
    server_.adopt(policy.gateway);
    link_key_ = key;
    post([this] { gatekeeper_.policy_changed(); });
}

const Gateway::Route& Gateway::route_for(std::string_view path) const {
    for (const Route& route : routes_) {
        if (route.path.ends_with('/') ? path.starts_with(route.path) : path == route.path) {
            return route;
        }
    }
    throw Refusal{"not_found", "There is no such route. MCP is at /mcp, and files are at /files."};
}

void Gateway::serve(const TransactionPtr& http, Carrier carrier) {
    const Request& request = http->request();
    const Visit visit{.http = http,
                      .base_url = base_url_of(request, carrier, policy_->gateway),
                      .parts = {*policy_, gatekeeper_, background_}};
    if (check_origin(*http, visit.base_url, policy_->gateway)) return;
    const Route& route = route_for(request.path());
    switch (route.needs) {
        case Needs::nothing:
            return enter(route, visit, std::nullopt);
        case Needs::credential:
            return check_credential(route, visit);
        case Needs::download_link:
            return enter(route, visit, grant_in(request, Grant::Kind::download).principal);
        case Needs::upload_link:
            return enter(route, visit, grant_in(request, Grant::Kind::upload).principal);
    }
}

void Gateway::check_credential(const Route& route, const Visit& visit) {
    const auto decided = [this, &route, visit](Result<Principal> principal) {
        try {
            if (!visit.http->is_over()) enter(route, visit, principal.take());
        } catch (const Denial& denial) {
            if (!denial.challenge.empty())
                visit.http->add_field("WWW-Authenticate", denial.challenge);
            throw;
        }
    };
    gatekeeper_.admit(visit.request().field("Authorization").value_or(""),
                      visit.request().field("Cordon-Workspace"), visit.base_url,
                      [decided, http = visit.http](const Result<Principal>& principal) {
                          step(failing(http), [&] { decided(principal); })();
                      });
}

Grant Gateway::grant_in(const Request& request, Grant::Kind kind) const {
    Grant grant =
        link_key_.verify(request.parameter("link").value_or(""), kind, seconds_since_1970());
    if (!gatekeeper_.still_admits(grant.principal) ||
        policy_->require(grant.principal.tenant)->links.lifetime == Duration{}) {
        throw Refusal{"access_denied", "This link has been withdrawn."};
    }
    return grant;
}

void Gateway::enter(const Route& route, Visit visit, const std::optional<Principal>& principal) {
    const Request& request = visit.request();
    if (!is_listed(request.method, route.methods)) {
        visit.http->add_field("Allow", std::string{route.methods});
        throw HttpError{405, "invalid_argument",
                        fmt::format("This route takes {}.", route.methods)};
    }
    if (in_lower_case(request.field("Content-Encoding").value_or("identity")) != "identity") {
        throw HttpError{415, "invalid_argument",
                        "Send the body as it is, with no Content-Encoding."};
    }
    if (principal) visit.caller = callers_.seat(*principal, *visit.http);
    route.serve(visit);
}

}  // namespace cordon::gateway
