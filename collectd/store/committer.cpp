#include "collectd/store/committer.hpp"

#include "common/error.hpp"

namespace cordon::collect {

Committer::Committer(Database writer, Threads& background)
    : background_{background}, writer_{std::move(writer)} {
    shred_deleted();  // which a crash may have prevented
}

void Committer::wait(Then<> done) {
    add({[](Database&) {}, std::move(done)});
}

void Committer::add(Commit commit) {
    next_.push_back(std::move(commit));
    start_group();
}

void Committer::start_group() {
    if (is_writing_ || next_.empty()) return;
    is_writing_ = true;
    const auto group = std::make_shared<Group>(std::exchange(next_, {}));
    background_.run(
        committing, [this, group] { write(*group); },
        [this, group](const Result<Done>& written) {
            is_writing_ = false;
            start_group();
            for (Commit& commit : *group) {
                const std::exception_ptr error = written.error() ? written.error() : commit.error;
                std::exchange(commit, {}).done(error ? Result<Done>{error} : Done{});
            }
        });
}

std::unique_lock<std::mutex> Committer::lock_writer() {
    std::unique_lock lock{mutex_};
    if (has_stopped_) throw Disconnected{"cordon-collectd is stopping; try again."};
    return lock;
}

void Committer::transact(const std::function<void(Database&)>& changes) {
    const auto lock = lock_writer();
    writer_.transact([&] { changes(writer_); });
}

void Committer::rehearse(const std::function<void(Database&)>& changes) {
    const auto lock = lock_writer();
    writer_.rehearse([&] { changes(writer_); });
}

void Committer::write(Group& group) {
    const auto lock = lock_writer();
    const auto write_all = [&] {
        writer_.transact([&] {
            for (const Commit& commit : group) commit.changes(writer_);
        });
    };
    if (group.size() > 1 && !attempt(write_all)) return;
    // So that one's failure is not another's.
    for (Commit& commit : group) {
        commit.error = attempt([&] { writer_.transact([&] { commit.changes(writer_); }); });
    }
}

void Committer::shred_deleted() {
    if (!shredding_) shredding_ = Source::after(std::chrono::seconds{1}, [this] { shred(); });
}

void Committer::shred() {
    shredding_.reset();
    const auto empty_log = [this] {
        const std::lock_guard lock{mutex_};
        return has_stopped_ || writer_.try_checkpoint();
    };
    background_.run(committing, empty_log, [this](Result<bool> emptied) {
        if (emptied.error() || !emptied.take()) shred_deleted();
    });
}

void Committer::stop() {
    const std::lock_guard lock{mutex_};
    has_stopped_ = true;
    writer_.checkpoint();
}

}  // namespace cordon::collect
