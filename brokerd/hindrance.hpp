// Why no job can start, whatever the slots.
#pragma once

#include <cstdint>

namespace cordon::broker {

struct Hindrance {
    const char* waiting_for;
    const char* hint;
};

// Of a queued job.
struct Waiting {
    std::uint64_t position = 0;  // see Scheduler::position()
    const Hindrance* hindrance = nullptr;
};

inline constexpr Hindrance drained{"resume",
                                   "Cordon is paused until an admin runs `cordon resume`. The job "
                                   "keeps its place; call get_job with its job_id."};
inline constexpr Hindrance cut_off{
    "bucket",
    "No job can start, since this host cannot reach its storage. The job keeps its place; call "
    "get_job with its job_id."};
inline constexpr Hindrance spawner_down{
    "spawnd",
    "No job can start, since cordon-spawnd is not running; ask an admin to run `cordon doctor`. "
    "The job keeps its place until it is cancelled."};

}  // namespace cordon::broker
