// The small parsers: a pattern of names, LibreChat's ids, a line of a job's stderr, and a cgroup's
// statistics. The input's first line is the pattern, and the rest a name for it.
#include <cstdint>

#include "brokerd/missing_software.hpp"
#include "collectd/jobs/usage.hpp"
#include "common/error.hpp"
#include "common/file_set.hpp"
#include "common/id.hpp"
#include "gatewayd/librechat/ids.hpp"
#include "tests/fuzz/property.hpp"

using namespace cordon;

namespace {

void try_pattern(const std::string& glob, const std::string& name) try {
    static_cast<void>(NamePattern{glob}.matches(name));
} catch (const Refusal&) {
}

void try_id(const std::string& text) {
    namespace librechat = gateway::librechat;
    const std::string id = librechat::file_id_of(text);
    require(FileId::parse(id).has_value(), "any text becomes an id");
    require(librechat::file_id_of(librechat::short_id(id)) == id, "an id survives LibreChat");
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const std::string text{data, data + size};
    const std::string line = text.substr(0, text.find('\n'));
    try_pattern(line, text.substr(text.find('\n') + 1, 255));
    try_id(line);
    require(broker::missing_software_hint(line).size() < 2000, "a job cannot swell its hint");
    static_cast<void>(collect::usage_from(text));
    return 0;
}
