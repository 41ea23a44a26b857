// One table of a policy file. Each reader leaves its target alone if the key is absent, which is
// how a tenant's file overrides the defaults key by key, and throws PolicyError if it is wrong.
#pragma once

#include <functional>
#include <initializer_list>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "common/policy/policy.hpp"

namespace cordon {

class Section {
public:
    using Reader = std::function<void(Section&)>;
    struct Range {
        std::uint64_t least;
        std::uint64_t most = std::uint64_t{1} << 52;
    };

    // `text` is that of the file at `path`. Once `reader` returns, a key that it did not ask for is
    // an error; likewise for table(). Returns the keys that were asked for, in any table.
    static std::set<std::string> read(std::string_view text, const std::string& path,
                                      const Reader& reader);
    void table(std::string_view key, const Reader& read);
    // For a table that may be repeated: [key], or any number of [[key]].
    void tables(std::string_view key, const Reader& read);
    [[nodiscard]] std::vector<std::string> keys() const;
    void allow_unknown_keys();
    [[nodiscard]] bool has(std::string_view key) const;
    [[nodiscard]] bool has_table(std::string_view key) const;
    [[nodiscard]] bool has_list(std::string_view key) const;

    void flag(std::string_view key, bool& target);
    void count(std::string_view key, std::uint64_t& target, Range range);
    void fraction(std::string_view key, double& target, double least, double most);
    void size(std::string_view key, std::uint64_t& target, Range range);
    void duration(std::string_view key, Duration& target);
    // One that may be 0. `most` is written as in a policy.
    void duration_up_to(std::string_view key, Duration& target, std::string_view most);
    // Text, a whole number, true or false.
    void scalar(std::string_view key, std::string& target);
    void text(std::string_view key, std::string& target);
    void text(std::string_view key, Setting& target);
    void choice(std::string_view key, std::string& target,
                std::initializer_list<std::string_view> choices);
    void list(std::string_view key, std::vector<Setting>& target);

    // "FILE:LINE: KEY"
    [[nodiscard]] std::string where(std::string_view key) const;
    [[noreturn]] void fail(std::string_view key, const std::string& problem) const;

private:
    struct Table;  // keeps toml++, which is slow to compile, out of this header
    explicit Section(Table& table) : table_{table} {}
    void read_all(const Reader& read);
    Table& table_;
};

// The parts of a tenant's file, or of defaults.toml.
void read_tenant(Section& file, TenantPolicy& tenant);
void read_limits(Section& file, TenantPolicy& tenant);  // and its sizes
void read_egress(Section& file, TenantPolicy& tenant);
void read_access(Section& file, std::vector<AccessRule>& rules);
void read_gateway(Section& table, GatewayPolicy& gateway);
void read_bucket(Section& file, Policy& policy);  // and [batch]
// What can be made of [access] in the text of a faulty file.
std::vector<AccessRule> salvage_access(std::string_view text);

bool is_toml(std::string_view text);
// What Section::list() makes of a value that is written so; empty if it is neither text nor number.
std::string list_entry(const std::string& literal);

// Safe in a path, a unit's name and a log: letters, digits, '-' and '_'.
bool is_plain_name(std::string_view name);

}  // namespace cordon
