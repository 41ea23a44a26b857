// A named operation of the policy, checked and ready for calls.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "common/egress/origin.hpp"
#include "common/policy/policy.hpp"

namespace re2 {
class RE2;
}

namespace cordon::egress {

inline constexpr std::string_view secret_slot = "secret";

// A stretch of a URL's target: fixed text, then the name of a {slot} unless it is the last.
struct Piece {
    std::string text;
    std::string slot;
    bool in_path = false;  // of the slot
};

struct ParamRule {
    enum class Place { slot, query, body };
    Place place = Place::slot;
    std::shared_ptr<const re2::RE2> pattern;
};

struct OperationRule {
    // Throws PolicyError.
    explicit OperationRule(const Operation& operation);

    Operation settings;
    Origin origin;
    std::vector<Piece> target;
    std::map<std::string, ParamRule> params;
};

}  // namespace cordon::egress
