#include "collectd/store/scrub.hpp"

#include <fmt/format.h>

#include "collectd/failure.hpp"
#include "collectd/store/soundness.hpp"

namespace cordon::collect {
namespace {

constexpr std::chrono::seconds first_round_after{5};
constexpr std::chrono::hours between_rounds{24};
constexpr std::chrono::minutes after_a_failure{10};
constexpr std::uint64_t bytes_each_second = 8 * mib;
constexpr std::uint64_t least_cost = 64 * kib;  // of a blob, for its seek
constexpr std::size_t blobs_at_once = 64;

}  // namespace

Scrub::Scrub(Store& store)
    : store_{store}, timer_{Source::after(first_round_after, [this] { begin_round(); })} {}

// From anywhere, so that a collectd that is often restarted still gets to every blob.
void Scrub::begin_round() {
    first_ = position_ = fmt::format("{}/{}", files_folder, random_id_text());
    has_wrapped_ = false;
    step();
}

void Scrub::step() {
    resume_after(after_a_failure);
    try_to("scrub the store", [this] { read_next(); });
}

void Scrub::read_next() {
    std::vector<std::string> paths;
    std::uint64_t cost = 0;
    for (const Blob& blob : store_.blobs.after(position_, blobs_at_once)) {
        if (cost >= bytes_each_second || (has_wrapped_ && blob.path > first_)) break;
        paths.push_back(position_ = blob.path);
        cost += std::max(blob.size, least_cost);
    }
    if (paths.empty() && has_wrapped_) {
        timer_ = Source::after(between_rounds, [this] { begin_round(); });
    } else if (paths.empty()) {
        has_wrapped_ = true;
        position_.clear();
        resume_after({});
    } else {
        check_blobs(store_, scrubbing, paths, Depth::hashes, Purpose::glance,
                    [this, cost](const Result<Problems>& checked) {
                        log_failure("scrub the store", checked.error());
                        resume_after(std::chrono::milliseconds{1000 * cost / bytes_each_second});
                    });
        timer_ = {};
    }
}

void Scrub::resume_after(Clock::duration pause) {
    timer_ = Source::after(pause, [this] { step(); });
}

}  // namespace cordon::collect
