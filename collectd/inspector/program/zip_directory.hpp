// A zip file as its central directory tells it. libarchive believes the local headers instead.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace cordon::inspector {

struct ZipEntry {
    std::string name;
    std::uint64_t size = 0;
    unsigned mode = 0;  // as in stat(); 0 if none is recorded
    bool encrypted = false;
};

// Throws Unacceptable if the directory is damaged.
class ZipDirectory {
public:
    explicit ZipDirectory(std::string_view file);
    ZipDirectory(const ZipDirectory&) = delete;
    ZipDirectory& operator=(const ZipDirectory&) = delete;
    ~ZipDirectory() = default;

    // Goes to the first entry, then to each of the others. False at the end.
    bool next();
    [[nodiscard]] const ZipEntry& entry() const { return entry_; }
    // Where the entry's bytes start in the file.
    std::uint64_t data_offset();
    // The start of the entry's content; as much of it as can be read.
    std::string read(std::size_t limit);

private:
    struct Cursor {
        std::string_view file;
        std::uint64_t offset = 0;
        std::uint64_t sought = 0;  // where the last seek went
    } cursor_;
    std::unique_ptr<void, int (*)(void*)> zip_;
    bool started_ = false;
    ZipEntry entry_;
    std::uint64_t method_ = 0;
};

}  // namespace cordon::inspector
