// Writing files on the user's disk: whole or not at all, and never executable.
#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>
#include <string_view>

#include "common/fd.hpp"

namespace cordon::cli {

// A file that has its name only once it is complete.
class NewFile {
public:
    NewFile(Fd folder, std::string name);
    NewFile(const NewFile&) = delete;
    NewFile& operator=(const NewFile&) = delete;
    ~NewFile();

    [[nodiscard]] const Fd& folder() const { return folder_; }
    [[nodiscard]] const Fd& content() const { return content_; }
    // The file that has the name now. Throws Refusal if a link or anything else has it.
    [[nodiscard]] std::optional<struct stat> occupant() const;
    // Without `overwrite`, throws std::system_error EEXIST if the name is taken.
    void publish(bool overwrite);

private:
    void link_as(const std::string& name) const;

    Fd folder_;
    std::string name_;
    std::string temporary_name_;  // empty while it has none
    Fd content_;
};

// Starts the file `name` below `folder`, making subfolders and following no link. The name is a
// job's or an agent's choice: one that is hidden or leads elsewhere gets a Refusal.
NewFile new_file_below(const Fd& folder, std::string_view name);

}  // namespace cordon::cli
