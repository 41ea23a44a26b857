// The folder that the person granted with --save-to.
#pragma once

#include <sys/stat.h>

#include <mutex>
#include <set>
#include <stop_token>
#include <string>
#include <tuple>

#include "cli/bridge/shared_folders.hpp"
#include "cli/save.hpp"
#include "cli/transfer.hpp"

namespace cordon::cli {

// For use from any thread.
class SaveFolder {
public:
    SaveFolder(Fd folder, const SharedFolders& shared)
        : folder_{std::move(folder)}, shared_{shared} {}

    // Returns the name that the file got, relative to the folder.
    std::string save(const Download& download, const std::string& name, bool overwrite,
                     const std::stop_token& cancelled);

private:
    using Stamp = std::tuple<dev_t, ino_t, time_t, long>;
    static Stamp stamp_of(const struct stat& status);
    void require_free(const NewFile& file, const std::string& name, bool overwrite) const;

    Fd folder_;
    const SharedFolders& shared_;
    std::mutex lock_;
    std::set<Stamp> saved_;  // as this bridge left them; all else in a shared folder is an original
};

}  // namespace cordon::cli
