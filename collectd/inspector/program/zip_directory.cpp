#include "collectd/inspector/program/zip_directory.hpp"

#include <minizip/unzip.h>

#include "collectd/inspector/program/objection.hpp"

namespace cordon::inspector {
namespace {

void require(bool sound) {
    if (!sound) {
        throw Unacceptable{Reason::damaged,
                           "The zip directory is missing, damaged or at odds with the members. "
                           "Close the file after writing it."};
    }
}

template <class Cursor>
zlib_filefunc64_def memory_access(Cursor& cursor) {
    return {
        .zopen64_file = [](void* self, const void*, int) { return self; },
        .zread_file = [](void*, void* self, void* into, uLong size) -> uLong {
            auto& [file, offset, sought] = *static_cast<Cursor*>(self);
            const std::size_t count = file.copy(static_cast<char*>(into), size, offset);
            offset += count;
            return count;
        },
        .ztell64_file = [](void*, void* self) -> ZPOS64_T {
            return static_cast<Cursor*>(self)->offset;
        },
        .zseek64_file = [](void*, void* self, ZPOS64_T distance, int origin) -> long {
            auto& [file, offset, sought] = *static_cast<Cursor*>(self);
            if (origin == ZLIB_FILEFUNC_SEEK_CUR) distance += offset;
            if (origin == ZLIB_FILEFUNC_SEEK_END) distance += file.size();
            if (distance > file.size()) return -1;
            offset = sought = distance;
            return 0;
        },
        .zclose_file = [](void*, void*) { return 0; },
        .zerror_file = [](void*, void*) { return 1; },  // asked after a short read
        .opaque = &cursor,
    };
}

constexpr std::size_t empty_zip_size = 22;

}  // namespace

ZipDirectory::ZipDirectory(std::string_view file) : cursor_{file}, zip_{nullptr, ::unzClose} {
    if (file.size() == empty_zip_size && file.starts_with("PK\5\6")) return;  // minizip refuses it
    zlib_filefunc64_def access = memory_access(cursor_);
    zip_.reset(::unzOpen2_64("", &access));
    require(zip_ != nullptr);
}

bool ZipDirectory::next() {
    if (!zip_) return false;
    const int result = std::exchange(started_, true) ? ::unzGoToNextFile(zip_.get())
                                                     : ::unzGoToFirstFile(zip_.get());
    if (result == UNZ_END_OF_LIST_OF_FILE) return false;
    unz_file_info64 info{};
    const auto get = [&] {
        return ::unzGetCurrentFileInfo64(zip_.get(), &info, entry_.name.data(), entry_.name.size(),
                                         nullptr, 0, nullptr, 0) == UNZ_OK;
    };
    require(result == UNZ_OK && get());
    entry_.name.resize(info.size_filename);
    require(get());
    entry_.size = info.uncompressed_size;
    method_ = info.compression_method;
    entry_.mode = static_cast<unsigned>(info.external_fa >> 16);
    entry_.encrypted = (info.flag & 1U) != 0;
    return true;
}

std::uint64_t ZipDirectory::data_offset() {
    // This seeks to the local header and compares it. It also fails for LZMA and other methods that
    // minizip lacks and libarchive has, and then the header is read here.
    const bool opened = ::unzOpenCurrentFile2(zip_.get(), nullptr, nullptr, 1) == UNZ_OK;
    if (opened) {
        const std::uint64_t offset = ::unzGetCurrentFileZStreamPos64(zip_.get());
        ::unzCloseCurrentFile(zip_.get());
        return offset;
    }
    constexpr std::size_t header_size = 30;
    constexpr std::size_t method_at = 8;
    constexpr std::size_t name_size_at = 26;
    constexpr std::size_t extra_size_at = 28;
    const std::string_view header = cursor_.file.substr(cursor_.sought, header_size);
    const auto field = [&](std::size_t at) -> std::uint64_t {
        return static_cast<unsigned char>(header[at]) +
               256U * static_cast<unsigned char>(header[at + 1]);
    };
    require(method_ > Z_DEFLATED && header.size() == header_size && field(method_at) == method_);
    return cursor_.sought + header_size + field(name_size_at) + field(extra_size_at);
}

std::string ZipDirectory::read(std::size_t limit) {
    if (entry_.encrypted || ::unzOpenCurrentFile(zip_.get()) != UNZ_OK) return {};
    std::string bytes(std::min<std::uint64_t>(limit, entry_.size), '\0');
    const int count =
        ::unzReadCurrentFile(zip_.get(), bytes.data(), static_cast<unsigned>(bytes.size()));
    ::unzCloseCurrentFile(zip_.get());
    bytes.resize(static_cast<std::size_t>(std::max(count, 0)));
    return bytes;
}

}  // namespace cordon::inspector
