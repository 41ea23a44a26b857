#include "microvm/shim/initramfs.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>
#include <iomanip>
#include <sstream>

#include "common/io.hpp"
#include "common/paths.hpp"

namespace cordon::microvm {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t largest_file = std::size_t{64} << 20;

// One member of a cpio archive in the "newc" format, which is the one that the kernel reads.
void append(std::string& archive, const fs::path& place, mode_t mode, std::string_view bytes = {}) {
    const std::string name = place.relative_path().string() + '\0';
    std::ostringstream header;
    header << "070701" << std::hex << std::setfill('0');
    for (const std::size_t field : std::initializer_list<std::size_t>{
             0, mode, 0, 0, 1, 0, bytes.size(), 0, 0, 0, 0, name.size(), 0}) {
        header << std::setw(8) << field;
    }
    archive += header.str();
    for (const std::string_view part : {std::string_view{name}, bytes}) {
        archive += part;
        archive.resize((archive.size() + 3) / 4 * 4);
    }
}

void append_tree(std::string& archive, const fs::path& source, const fs::path& place) {
    if (!is_directory(source)) {
        const Fd file = open_path(source, O_RDONLY);
        return append(archive, place, S_IFREG | 0755, read_whole(file, largest_file));
    }
    append(archive, place, S_IFDIR | 0755);
    for (const fs::path& entry : fs::directory_iterator{source}) {
        append_tree(archive, entry, place / entry.filename());
    }
}

}  // namespace

Fd make_initramfs() {
    std::string archive;
    append_tree(archive, fs::path{paths::libexec} / "cordon-microvm-agent", "init");
    append_tree(archive, "/kernel/modules", "modules");
    fs::path parent;
    for (const fs::path& part : fs::path{paths::sandbox_files}.parent_path().relative_path()) {
        append(archive, parent /= part, S_IFDIR | 0755);
    }
    append_tree(archive, "/opt/cordon", paths::sandbox_files);
    append(archive, "TRAILER!!!", 0);
    return sealed_file(archive);
}

}  // namespace cordon::microvm
