// The names of a workspace's objects. None tells of a tenant, a person or a file.
#pragma once

#include <fmt/format.h>

#include <charconv>

#include "collectd/bucket/bucket.hpp"
#include "collectd/store/calendar.hpp"

namespace cordon::collect {

inline const std::string heads_prefix = "heads/";

// An object that no log names is swept away when it is this old, and is never named anew once it
// is half as old.
inline constexpr std::int64_t orphans_grace = 86'400;

// For a content or a snapshot.
inline std::string fresh_object_name() {
    return fmt::format("{:010x}-{}", now(), random_id_text());
}

// The number that a segment's or any other name starts with.
inline std::int64_t number_in(std::string_view name) {
    std::int64_t number = 0;
    std::from_chars(name.data(), name.data() + name.size(), number, 16);
    return number;
}

class WorkspaceKeys {
public:
    WorkspaceKeys(const Bucket& bucket, const Owner& owner)
        : alias_{bucket.alias(owner.tenant + '\0' + owner.workspace)} {}

    [[nodiscard]] const std::string& alias() const { return alias_; }
    [[nodiscard]] std::string head() const { return heads_prefix + alias_; }
    [[nodiscard]] std::string contents() const { return "data/" + alias_ + "/contents/"; }
    [[nodiscard]] std::string segments() const { return "data/" + alias_ + "/segments/"; }
    [[nodiscard]] std::string snapshots() const { return "data/" + alias_ + "/snapshots/"; }
    [[nodiscard]] std::string segment(std::int64_t first) const {
        return fmt::format("{}{:016x}", segments(), first);
    }
    [[nodiscard]] std::string snapshot(const std::string& name, std::int64_t part) const {
        return fmt::format("{}{}/{}", snapshots(), name, part);
    }

private:
    std::string alias_;
};

}  // namespace cordon::collect
