// The files that tenants can read. Every look-up names the owner.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "collectd/inspection/client.hpp"
#include "collectd/store/blobs.hpp"
#include "collectd/store/database.hpp"
#include "collectd/store/draft.hpp"
#include "collectd/store/quota.hpp"
#include "common/protocol/store.hpp"

namespace cordon::collect {

struct NewFile {
    FileInfo info;
    std::optional<Picture> picture;
};

struct LocatedFile : FileInfo {
    LocatedFile(const Owner& owner, FileInfo file);
    std::string blob;  // its path
};

// As the database spells it.
Origin origin_named(std::string_view name);

// With a fresh id, and kept from now on for as long as the policy says.
NewFile describe_file(std::string name, Origin origin, const Draft& draft, Verdict verdict,
                      const TenantPolicy& policy);

// Equal contents share a blob only within one workspace of one tenant.
std::string blob_name(const Owner& owner, const std::string& sha256);
std::string blob_path(const Owner& owner, const std::string& sha256);

class Files {
public:
    Files(Database& database, Committer& commits, Quota& quota, Blobs& blobs)
        : database_{database}, commits_{commits}, quota_{quota}, blobs_{blobs} {}

    // Takes room for the file's picture, or drops the picture if there is none.
    Reservation make_room_for_picture(const Owner& owner, const Limits& limits, NewFile& file);
    // Within a transaction, once its blob is settled.
    static void add(Database& database, const Owner& owner, const NewFile& file,
                    const std::optional<JobId>& maker);
    // Even one that has expired.
    static std::optional<FileInfo> stored(Database& database, const Owner& owner, const FileId& id);

    std::optional<FileInfo> find(const Owner& owner, const FileId& id);
    // Throws Refusal `not_found`, as does remove().
    FileInfo get(const Owner& owner, const FileId& id);
    std::optional<Picture> picture(const Owner& owner, const FileId& id);
    FilePage list(const ListFiles& request);
    void remove(const Owner& owner, const FileId& id, const Then<>& done);
    // Gives false if it had none.
    void remove_some_of(const Owner& owner, const Then<bool>& done);

    // Removes some of the files that have expired. Gives false if there was none.
    void expire(const Then<bool>& done);
    // Frees the id of a file that has expired but is not removed yet.
    void expire(const Owner& owner, const FileId& id, const Then<bool>& done);

private:
    enum class Cause { deletion, expiry };
    void expire(Rows rows, const Then<bool>& done);
    void erase(const Owner& owner, std::vector<FileInfo> files, Cause cause,
               const Then<bool>& done);

    Database& database_;
    Committer& commits_;
    Quota& quota_;
    Blobs& blobs_;
};

}  // namespace cordon::collect
