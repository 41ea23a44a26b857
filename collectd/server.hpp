// All that collectd can be asked: a table for each kind of peer.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "collectd/backup/restorer.hpp"
#include "collectd/cluster.hpp"
#include "collectd/files/file_reads.hpp"
#include "collectd/jobs/jobs.hpp"
#include "collectd/store/housekeeping.hpp"
#include "collectd/store/scrub.hpp"
#include "collectd/store/soundness.hpp"
#include "collectd/store/store.hpp"
#include "collectd/uploads/uploads.hpp"
#include "collectd/workspaces/removal.hpp"

namespace cordon::collect {

enum class Peer { broker, root, slurm };

class Server {
public:
    Server(Store& store, Restorer& restorer, std::function<void()> reload_policy);

    void accept(Fd socket, Peer peer);

private:
    struct Connection {
        std::shared_ptr<Link> link;
        Peer peer = Peer::broker;
        std::map<StagingId, std::unique_ptr<StagingDirectory>> unused_staging;
    };

    void serve_broker(Link& link);
    void serve_spawnd(Connection& connection);
    void serve_admin(Link& link);
    void serve_quarantine(Link& link);
    void serve_slurm(Link& link);
    Cluster& cluster();
    // Each is like the one in answering.hpp, once the rows of the request's workspace are current.
    template <class Request, class Handler>
    void answer_current_later(Link& link, Handler start);
    template <class Request, class Handler>
    void answer_current(Link& link, Handler reply_to);
    void get_job(const GetJob& request, const Then<JobRecord>& done);
    void catch_up_with_all(bool is_needed, const Then<>& done);
    template <class Notice>
    void tell_brokers(const Notice& notice, const Link* except = nullptr) {
        for (const auto& [link, connection] : connections_) {
            if (connection.peer == Peer::broker && link != except) connection.link->notify(notice);
        }
    }
    void end_restores_drain();
    Then<Drains> announcing(const Then<Drains>& done);
    template <class Request, class Use>
    void serve_if_sound(Link& link, Purpose purpose, Use use);
    void export_quarantined(const QuarantineId& id, const Then<ExportedFile>& done);
    void remove_workspace(const Owner& owner, const Then<RemovalProgress>& done);
    template <class Reader, class Reply>
    void read_on_a_thread(Reader read, const Then<Reply>& done);

    Store& store_;
    Restorer& restorer_;
    std::function<void()> reload_policy_;
    Uploads uploads_;
    FileReads reads_;
    Jobs jobs_;
    Housekeeping housekeeping_;
    Scrub scrub_;
    std::optional<Cluster> cluster_;
    std::map<const Link*, Connection> connections_;
};

}  // namespace cordon::collect
