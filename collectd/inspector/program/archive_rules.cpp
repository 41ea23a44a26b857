#include "collectd/inspector/program/archive_rules.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cctype>

#include "collectd/inspector/program/objection.hpp"
#include "collectd/inspector/program/text.hpp"
#include "collectd/inspector/program/zip_directory.hpp"
#include "common/file_name.hpp"

namespace cordon::inspector {
namespace {

[[noreturn]] void refuse(Reason reason, std::string_view name, std::string_view fault) {
    throw Unacceptable{reason, fmt::format("Its member \"{}\" {}.", name.substr(0, 200), fault)};
}

[[noreturn]] void refuse_disagreement() {
    throw Unacceptable{Reason::unsafe_archive,
                       "The zip directory and the members' own headers disagree. Write it anew."};
}

std::string with_slashes(std::string name) {
    std::ranges::replace(name, '\\', '/');
    return name;
}

bool leaves_its_folder(const std::string& name) {
    const std::string path = with_slashes(name);
    const bool has_drive =
        path.size() > 1 && path[1] == ':' && std::isalpha(static_cast<unsigned char>(path[0])) != 0;
    return path.starts_with('/') || has_drive || contains('/' + path + '/', "/../");
}

bool is_ascii(std::string_view text) {
    return std::ranges::all_of(text, [](char c) { return static_cast<unsigned char>(c) < 0x80; });
}

void check_member_count(std::uint64_t count) {
    if (count > max_members) {
        throw Unacceptable{Reason::expansion,
                           fmt::format("It has more than {} members. Pack fewer.", max_members)};
    }
}

}  // namespace

void check_member(const Member& member) {
    if (leaves_its_folder(member.name)) {
        refuse(Reason::unsafe_archive, member.name, "would leave its folder; use relative names");
    }
    // Archives from older systems have names in other character sets, which is no fault.
    const std::string name = valid_utf8(member.name);
    if (printable(name) != name) {
        refuse(Reason::unsafe_archive, name, "has control or direction-changing characters");
    }
    const unsigned type = member.mode & S_IFMT;
    if (type != 0 && type != S_IFREG && type != S_IFDIR) {
        refuse(Reason::unsafe_archive, name, "is a link, device or pipe; pack regular files only");
    }
    if (member.encrypted) {
        refuse(Reason::encrypted, name, "is encrypted and cannot be inspected; use no password");
    }
}

Budget::Budget(std::uint64_t file_size, std::uint64_t max_expansion)
    : max_expansion_{max_expansion}, limit_{std::max(free_expansion, file_size * max_expansion)} {}

void Budget::spend_bytes(std::uint64_t count) {
    bytes_ += count;
    if (bytes_ > limit_) {
        throw Unacceptable{
            Reason::expansion,
            fmt::format("It unpacks to more than {} bytes: the limit is {} times its size "
                        "(artifacts.max_expansion), or {} MiB if that is more. Pack less.",
                        limit_, max_expansion_, free_expansion >> 20)};
    }
}

void Budget::spend_member() {
    check_member_count(++members_);
}

ZipAgreement::ZipAgreement(std::string_view file) {
    for (ZipDirectory directory{file}; directory.next();) {
        const ZipEntry& entry = directory.entry();
        check_member({entry.name, entry.mode, entry.encrypted});
        if (!unmatched_.emplace(directory.data_offset(), entry.name).second) refuse_disagreement();
        check_member_count(unmatched_.size());
    }
}

void ZipAgreement::match(const Member& local, std::uint64_t data_offset) {
    const auto listed = unmatched_.extract(data_offset);
    if (!listed) refuse_disagreement();
    // libarchive converts other names, and ends a folder's with a slash.
    const std::string name = with_slashes(listed.mapped());
    const std::string local_name = with_slashes(local.name);
    if (is_ascii(name) && local_name != name && local_name != name + '/') refuse_disagreement();
}

void ZipAgreement::finish() const {
    if (!unmatched_.empty()) refuse_disagreement();
}

}  // namespace cordon::inspector
