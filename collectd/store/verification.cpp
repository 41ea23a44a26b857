#include "collectd/store/verification.hpp"

#include "collectd/store/soundness.hpp"

namespace cordon::collect {
namespace {

constexpr std::size_t blobs_per_page = 256;

}  // namespace

StoreState verify_database(Database& database, const Fd& state, bool thorough) {
    Rows check = database.query(thorough ? "PRAGMA integrity_check(1)" : "PRAGMA quick_check(1)");
    if (check.next() && check.text(0) != "ok")
        throw DamagedDatabase{database.path(), check.text(0)};
    StoreState found{.set_aside = count_set_aside(state)};
    Rows audits = database.query("SELECT tenant, bytes FROM usage WHERE scope = 'tenant_audit'");
    while (audits.next()) found.audits.push_back({audits.text(0), audits.size(1)});
    return found;
}

void verify_files(Store& store, const VerifyFiles& request, const Then<VerifiedFiles>& done) {
    VerifiedFiles page;
    std::vector<std::string> paths;
    for (const Blob& blob : store.blobs.after(request.after, blobs_per_page)) {
        paths.push_back(blob.path);
        page.bytes += blob.size;
    }
    page.blobs = paths.size();
    if (paths.size() == blobs_per_page) page.next = paths.back();
    const auto reply = [&store, done, page](const Problems& problems) {
        VerifiedFiles answer = page;
        for (const auto& [path, problem] : problems) {
            for (DamagedFile& file : users_of(store.database, path, problem)) {
                file.path = store.directory + '/' + path;
                answer.damaged.push_back(std::move(file));
            }
        }
        done(std::move(answer));
    };
    check_blobs(store, administering, paths, request.thorough ? Depth::hashes : Depth::stamps,
                request.thorough ? Purpose::verify : Purpose::glance, step(done, reply));
}

}  // namespace cordon::collect
