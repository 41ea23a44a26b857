#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace cordon {

inline constexpr std::size_t id_length = 32;

std::string random_id_text();

// 128 unguessable bits as hexadecimal digits, so safe in a path or a log. It proves no ownership.
template <class Kind>
class Id {
public:
    Id() = default;
    static Id random() { return Id{random_id_text()}; }
    static std::optional<Id> parse(std::string_view text) {
        const bool hexadecimal = text.find_first_not_of("0123456789abcdef") == std::string::npos;
        if (!hexadecimal || text.size() != id_length) return std::nullopt;
        return Id{std::string{text}};
    }

    [[nodiscard]] const std::string& str() const noexcept { return text_; }
    bool operator==(const Id&) const = default;
    bool operator<(const Id& other) const noexcept { return text_ < other.text_; }

private:
    explicit Id(std::string text) : text_{std::move(text)} {}
    std::string text_ = std::string(id_length, '0');
};

using JobId = Id<struct JobKind>;
using FileId = Id<struct FileKind>;
using UploadId = Id<struct UploadKind>;
using StagingId = Id<struct StagingKind>;

}  // namespace cordon
