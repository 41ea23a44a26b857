#pragma once

#include <doctest/doctest.h>

#include <functional>
#include <set>
#include <thread>

#include "common/io.hpp"
#include "tests/unit/collectd/rig.hpp"

namespace cordon::test {

using Names = std::set<std::string>;

// A program under a picture's name, which the inspector rejects.
inline const std::string disguised = "#!/bin/sh\necho this is no picture\n";

template <class Request>
Failure failure_of(const Fd& socket, Request request) try {
    ask(socket, std::move(request));
    return {"no failure"};
} catch (const Refusal& refusal) {
    return {refusal.code(), refusal.what()};
}

inline bool eventually(const std::function<bool()>& condition) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes{1};
    while (!condition() && std::chrono::steady_clock::now() < deadline) {
        std::this_thread::sleep_for(std::chrono::milliseconds{5});
    }
    return condition();
}

inline std::ptrdiff_t entries_in(const fs::path& directory) {
    return std::distance(fs::directory_iterator{directory}, {});
}

inline Names artifacts_of(const JobRecord& job) {
    Names names;
    for (const FileInfo& file : job.artifacts) names.insert(file.name);
    return names;
}

// "NAME: reason"
inline Names rejections_of(const JobRecord& job) {
    Names names;
    for (const Rejection& held : job.rejected) names.insert(held.name + ": " + held.reason);
    return names;
}

inline Names limits_of(const JobRecord& job) {
    Names names;
    for (const LimitHit& hit : job.outcome.limits_hit) names.insert(hit.limit);
    return names;
}

inline std::vector<FileInfo> files_of(const Rig& rig, const Owner& owner) {
    std::vector<FileInfo> files;
    ListFiles request{owner, "", 100};
    do {
        const FilePage page = ask(rig.broker, request);
        files.insert(files.end(), page.files.begin(), page.files.end());
        request.cursor = page.next_cursor;
    } while (!request.cursor.empty());
    return files;
}

}  // namespace cordon::test
