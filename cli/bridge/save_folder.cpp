#include "cli/bridge/save_folder.hpp"

#include <fmt/core.h>

#include "common/file_name.hpp"
#include "common/io.hpp"

namespace cordon::cli {

SaveFolder::Stamp SaveFolder::stamp_of(const struct stat& status) {
    return {status.st_dev, status.st_ino, status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
}

void SaveFolder::require_free(const NewFile& file, const std::string& name, bool overwrite) const {
    const auto occupant = file.occupant();
    if (!occupant) return;
    if (!saved_.contains(stamp_of(*occupant)) && shared_.contains(file.folder())) {
        throw Refusal{"already_exists",
                      fmt::format("'{}' is one of the user's shared files, which are never "
                                  "replaced. Choose another name.",
                                  name)};
    }
    if (overwrite) return;
    throw Refusal{"already_exists", fmt::format("'{}' already exists. Choose another name, or set "
                                                "overwrite if the user wants it replaced.",
                                                name)};
}

std::string SaveFolder::save(const Download& download, const std::string& name, bool overwrite,
                             const std::stop_token& cancelled) {
    std::string checked = checked_name(name);
    NewFile file = new_file_below(folder_, checked);
    std::unique_lock lock{lock_};
    require_free(file, checked, overwrite);
    lock.unlock();

    download.read([&](std::string_view block) {
        if (cancelled.stop_requested()) throw Refusal{"cancelled", "The call was cancelled."};
        write_whole(file.content(), block);
    });
    check(::fdatasync(file.content().get()), "write", checked);  // slow, so outside the lock

    lock.lock();
    require_free(file, checked, overwrite);
    file.publish(overwrite);
    struct stat status {};
    if (::fstat(file.content().get(), &status) == 0) saved_.insert(stamp_of(status));
    return checked;
}

}  // namespace cordon::cli
