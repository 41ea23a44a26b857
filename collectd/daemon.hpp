// collectd as a whole. While its store cannot be opened it stays up, to tell each asker why.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <string>

#include "collectd/server.hpp"

namespace cordon::collect {

class Daemon {
public:
    struct Settings {
        std::string directory;
        const Policy& policy;
        Inspectors& inspectors;
        uid_t broker;
        std::function<void()> reload_policy;
        std::function<bool(uid_t)> runs_batch_jobs = [](uid_t) { return false; };
    };
    explicit Daemon(Settings settings);

    // Turns away any peer but root, brokerd and Slurm's jobs.
    void accept(Fd socket, uid_t uid);
    // Leaves all that is committed in store.db itself.
    [[noreturn]] void exit();

private:
    struct Asker {
        Fd socket;
        Peer peer;
        Source watch;
    };

    bool open_store();
    void serve_restore(Fd socket);
    void answer_without_store(std::list<Asker>::iterator asker);

    Settings settings_;
    Restorer restorer_;
    std::unique_ptr<Store> store_;
    std::unique_ptr<Server> server_;
    std::string fault_;  // why there is no store
    std::list<Asker> askers_;
    std::list<std::shared_ptr<Link>> restorers_links_;
};

}  // namespace cordon::collect
