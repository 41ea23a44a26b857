#include "collectd/server.hpp"

#include "collectd/answering.hpp"
#include "collectd/files/sets.hpp"
#include "collectd/jobs/drains.hpp"
#include "common/protocol/queue.hpp"

namespace cordon::collect {

Server::Server(Store& store, Restorer& restorer, std::function<void()> reload_policy)
    : store_{store},
      restorer_{restorer},
      reload_policy_{std::move(reload_policy)},
      uploads_{store},
      reads_{store},
      jobs_{store,
            {[this](const JobFinished& notice) {
                 tell_brokers(notice);
                 if (cluster_)
                     try_to("answer Slurm", [this] { cluster_->batch().answer_runners(); });
             },
             [this] { tell_brokers(QueueChanged{}); },
             [this](const JobId& id) { tell_brokers(CancelJob{id}); }}},
      housekeeping_{store, jobs_},
      scrub_{store} {
    if (store.shared) cluster_.emplace(store, jobs_, [this] { tell_brokers(QueueChanged{}); });
    end_restores_drain();
}

Cluster& Server::cluster() {
    if (cluster_) return *cluster_;
    throw Refusal{
        "unavailable",
        "cordon-collectd was started without a bucket. Add [bucket] to defaults.toml, and "
        "run `sudo systemctl restart cordon-collectd cordon-bucketd`"};
}

void Server::end_restores_drain() {
    const Then<Drains> done = [](const auto& ended) {
        log_failure("end a restore's drain", ended.error());
    };
    step(done, [&] {
        const Drains drains = drains_in(store_.database);
        if (std::ranges::count(drains.reasons, restore_reason) > 0)
            end_drain(store_, restore_reason, announcing(done));
    })();
}

void Server::accept(Fd socket, Peer peer) {
    constexpr std::array names{"brokerd", "root", "Slurm's job"};
    const auto link =
        Link::open(std::move(socket), names.at(static_cast<std::size_t>(peer)), large_message);
    Connection& connection = connections_[link.get()] = {link, peer};
    link->on_close([this, closed = link.get()] {
        jobs_.disconnected(*closed);
        if (cluster_) try_to("cancel a job", [&] { cluster_->batch().disconnected(*closed); });
        if (restorer_.disconnected(*closed)) end_restores_drain();
        connections_.erase(closed);
    });
    if (peer == Peer::broker) return serve_broker(*link);
    serve_slurm(*link);
    if (peer == Peer::slurm) return;
    serve_spawnd(connection);
    serve_admin(*link);
    serve_quarantine(*link);
    restorer_.serve(*link);
}

template <class Request, class Handler>
void Server::answer_current_later(Link& link, Handler start) {
    answer_later<Request>(link, [this, start](Request request, const auto& done) {
        const auto held = std::make_shared<Request>(std::move(request));
        store_.catch_up(held->owner,
                        step(done, [start, held, done] { start(std::move(*held), done); }));
    });
}

template <class Request, class Handler>
void Server::answer_current(Link& link, Handler reply_to) {
    answer_current_later<Request>(link, [reply_to](Request request, const auto& done) {
        done(reply_to(std::move(request)));
    });
}

// Whoever waits for a job of this host's goes on waiting through an outage.
void Server::get_job(const GetJob& request, const Then<JobRecord>& done) {
    store_.catch_up(request.owner, [this, request, done](const Result<Done>& current) {
        if (current.error() && !jobs_.live().contains(request.id)) return done(current.error());
        step(done, [&] { jobs_.get(request, done); })();
    });
}

void Server::serve_broker(Link& link) {
    Files& files = store_.files;
    answer_current<BeginUpload>(link, [this](const auto& asked) { return uploads_.begin(asked); });
    answer_later<FinishUpload>(link, std::bind_front(&Uploads::finish, &uploads_));
    answer_current_later<PutFile>(link, std::bind_front(&Uploads::put, &uploads_));
    serve_if_sound<OpenFile>(link, Purpose::use, std::bind_front(&FileReads::open, &reads_));
    serve_if_sound<StatFile>(link, Purpose::glance, [&](const auto& asked, const auto& done) {
        done(files.get(asked.owner, asked.id));
    });
    answer_current<ListFiles>(link, [&](const auto& asked) { return files.list(asked); });
    answer_current_later<MatchFiles>(link, std::bind_front(match_files, std::ref(store_)));
    answer_later<MakeSet>(link, std::bind_front(make_set, std::ref(store_)));
    answer_current<ReadSet>(link, std::bind_front(read_set, std::ref(store_)));
    answer_current_later<DeleteFile>(link, [&](const auto& asked, const auto& done) {
        files.remove(asked.owner, asked.id, done);
    });
    answer_current_later<CreateJob>(
        link, [this, creator = link.weak_from_this()](CreateJob asked, const auto& done) {
            jobs_.create(std::move(asked), step(done, [this, done, creator] {
                             tell_brokers(QueueChanged{}, creator.lock().get());
                             done(Done{});
                         }));
        });
    link.on<CancelJob>([this](const auto& told) { jobs_.cancel(told.id); });
    answer<GetQueue>(link, [this](auto) {
        return Queue{jobs_.unfinished(), !drains_in(store_.database).reasons.empty(),
                     cluster_ && cluster_->is_cut_off()};
    });
    answer_later<GetJob>(link, std::bind_front(&Server::get_job, this));
    answer<ReadStream>(link, [this](const auto& asked) { return jobs_.read(asked); });
    answer_current<ListJobs>(link, [this](const auto& asked) { return jobs_.list(asked); });
    answer_current_later<EndSession>(link, [this](const auto& asked, const auto& done) {
        jobs_.steps().end({asked.owner, asked.name}, done);
    });
    answer_current<ListSessions>(link,
                                 std::bind_front(session_table::list, std::ref(store_.database)));
}

void Server::serve_slurm(Link& link) {
    answer_later<RunBatchJob, Audience::admin>(link,
                                               [this, &link](const auto& asked, const auto& done) {
                                                   cluster().batch().run(asked.job, link, done);
                                               });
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
    answer_later<BeginJob>(link, [&](BeginJob asked, const auto& done) {
        auto staging = unused.extract(asked.staging);
        jobs_.begin(std::move(asked), staging ? std::move(staging.mapped()) : nullptr, link, done);
    });
    answer_later<EndJob>(
        link, [&](EndJob asked, const auto& done) { jobs_.end(std::move(asked), link, done); });
}

Then<Drains> Server::announcing(const Then<Drains>& done) {
    return step(done, [this, done](const Drains& drains) {
        tell_brokers(QueueChanged{});
        done(drains);
    });
}

// `use` takes a request that names a file, and a Then for its reply.
template <class Request, class Use>
void Server::serve_if_sound(Link& link, Purpose purpose, Use use) {
    answer_current_later<Request>(
        link, [this, purpose, use](const Request& request, const auto& done) {
            require_sound(store_, request.owner,
                          {{request.owner, store_.files.get(request.owner, request.id)}}, purpose,
                          step(done, [use, request, done] { use(request, done); }));
        });
}

}  // namespace cordon::collect
