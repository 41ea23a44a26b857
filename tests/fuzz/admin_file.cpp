// The files that an admin keeps: the input is read as the default policy, as a tenant's, as a key
// of the gateway, and as a backup's list. Each is taken, or refused with an error of its own kind.
#include <cstdint>

#include "cli/admin/backup_folder.hpp"
#include "common/footprint.hpp"
#include "common/keys.hpp"
#include "common/policy/policy.hpp"
#include "common/steps.hpp"
#include "tests/fuzz/property.hpp"
#include "tests/unit/scratch_tree.hpp"

using namespace cordon;

namespace {

void try_policy(const test::ScratchTree& tree, const std::string& defaults,
                const std::string& tenant) try {
    tree.write("defaults.toml", defaults);
    tree.write("tenants.d/a.toml", tenant);
    const Policy policy = load_policy(tree.top);
    for (const auto& [size, limits] : policy.defaults->sizes)
        require(footprint_of(*policy.defaults, size).memory > 0, "a size has a limit on memory");
} catch (const PolicyError&) {
}

void try_key(const test::ScratchTree& tree, const std::string& text) try {
    const std::string id = id_of_key("a key");
    tree.write(key_path("keys", id), text);
    if (const auto key = read_key(tree.top / "keys", id)) static_cast<void>(key->subject());
} catch (const PolicyError&) {
}

void try_backup(const test::ScratchTree& tree, const std::string& text) {
    tree.write("SHA256SUMS", text);
    attempt([&] {
        for (const auto& [path, sha256] : cli::BackupFolder{tree.top}.read_sums()) {
            require(!path.starts_with('/') && path.find("../") == std::string::npos,
                    "a backup names nothing outside its folder");
        }
    });
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    static const test::ScratchTree tree;
    const std::string text{data, data + size};
    try_policy(tree, text, "");
    try_policy(tree, "", text);
    try_key(tree, text);
    try_backup(tree, text);
    return 0;
}
