#include "collectd/server.hpp"

#include "collectd/audit.hpp"
#include "collectd/failure.hpp"
#include "common/log.hpp"
#include "common/protocol/admin.hpp"

namespace cordon::collect {
namespace {

constexpr const char* admin_lane = "/admin";  // no tenant has this name

// `start` takes the request and its responder.
template <class Request, class Handler>
void answer_later(Link& link, Handler start) {
    link.serve<Request>([start](Request request, const auto& responder) {
        const auto error = attempt([&] { start(std::move(request), responder); });
        if (error) responder.fail(failure_of(error));
    });
}

// `reply_to` takes the request and returns the reply.
template <class Request, class Handler>
void answer(Link& link, Handler reply_to) {
    answer_later<Request>(link, [reply_to](Request request, const auto& responder) {
        responder.reply(reply_to(std::move(request)));
    });
}

}  // namespace

Server::Server(Store& store, uid_t broker, std::function<void()> reload_policy)
    : store_{store},
      broker_{broker},
      reload_policy_{std::move(reload_policy)},
      uploads_{store},
      jobs_{store},
      housekeeping_{store, jobs_} {}

void Server::accept(Fd socket, uid_t peer) {
    if (peer != 0 && peer != broker_) {
        return log::warning("turned away a connection from uid " + std::to_string(peer));
    }
    const auto link = Link::open(std::move(socket), peer == 0 ? "root" : "brokerd", large_message);
    Connection& connection = connections_[link.get()] = {link};
    link->on_close([this, closed = link.get()] {
        jobs_.disconnected(*closed);
        connections_.erase(closed);
    });
    if (peer != 0) return serve_broker(*link);
    serve_spawnd(connection);
    serve_admin(*link);
}

void Server::serve_broker(Link& link) {
    Files& files = store_.files;
    answer<BeginUpload>(link, [this](const auto& asked) { return uploads_.begin(asked); });
    answer_later<FinishUpload>(link, std::bind_front(&Uploads::finish, &uploads_));
    answer_later<PutFile>(link, std::bind_front(&Uploads::put, &uploads_));
    answer<OpenFile>(link, [&](const auto& asked) { return files.open(asked.owner, asked.id); });
    answer<StatFile>(link, [&](const auto& asked) { return files.get(asked.owner, asked.id); });
    answer<ListFiles>(link, [&](const auto& asked) { return files.list(asked); });
    answer<DeleteFile>(link, [&](const auto& asked) {
        files.remove(asked.owner, asked.id);
        return Done{};
    });
    answer<CreateJob>(link, [&](const auto& asked) { return jobs_.create(asked, link); });
    link.on<AbandonJob>([this](const auto& told) { jobs_.abandon(told); });
    answer<GetJob>(link, [this](const auto& asked) { return jobs_.get(asked); });
    answer<ListJobs>(link, [this](const auto& asked) { return jobs_.list(asked); });
}

void Server::serve_spawnd(Connection& connection) {
    Link& link = *connection.link;
    auto& unused = connection.unused_staging;
    answer<MakeStaging>(link, [&](auto) {
        auto directory = std::make_unique<StagingDirectory>(store_);
        const StagingId id = directory->id();
        unused[id] = std::move(directory);
        return Staging{id};
    });
    link.on<DropStaging>([&](const auto& told) { unused.erase(told.id); });
    answer<BeginJob>(link, [&](BeginJob asked) {
        auto staging = unused.extract(asked.staging);
        if (!staging) throw Refusal{"not_found", "This connection has no such staging directory."};
        jobs_.begin(std::move(asked), std::move(staging.mapped()), link);
        return Done{};
    });
    answer_later<EndJob>(link, [&](EndJob asked, const auto& responder) {
        jobs_.end(std::move(asked), link, responder);
    });
}

void Server::serve_admin(Link& link) {
    Quarantine& held = store_.quarantine;
    answer<ListQuarantine>(link, [&](const auto& asked) { return held.list(asked); });
    answer<ExportQuarantined>(link, [&](const auto& asked) { return held.open(asked.id); });
    answer<PurgeQuarantine>(link, [&](const auto& asked) { return held.purge(asked.filter); });
    serve_from_a_thread<ReadAudit>(link, read_audit);
    serve_from_a_thread<VerifyAudit>(link, [](Database& log, auto) { return verify_audit(log); });
    answer<GetStoreMetrics>(link, [this](auto) {
        return StoreMetrics{store_.metrics.text(store_.database, store_.state)};
    });
    answer<ReloadPolicy>(link, [this](auto) {
        reload_policy_();
        housekeeping_.wake();
        return Done{};
    });
}

// `read` takes a connection of its own to the database and the request, and returns the reply.
template <class Request, class Reader>
void Server::serve_from_a_thread(Link& link, Reader read) {
    answer_later<Request>(link, [this, read](Request request, const auto& responder) {
        const auto reply = std::make_shared<typename Request::Reply>();
        store_.background.run(
            admin_lane,
            [read, reply, request, path = store_.database.path()] {
                Database database{path, Database::Access::read};
                *reply = read(database, request);
            },
            [reply, responder](const std::exception_ptr& error) {
                error ? responder.fail(failure_of(error)) : responder.reply(std::move(*reply));
            });
    });
}

}  // namespace cordon::collect
