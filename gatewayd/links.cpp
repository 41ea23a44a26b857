#include "gatewayd/links.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sodium.h>
#include <sys/stat.h>

#include <filesystem>
#include <sstream>

#include "common/error.hpp"
#include "common/id.hpp"
#include "common/io.hpp"
#include "common/paths.hpp"

namespace cordon::gateway {
namespace {

// Short, since a model has to copy it.
constexpr std::size_t signature_size = 16;
constexpr int link_alphabet = sodium_base64_VARIANT_URLSAFE_NO_PADDING;

const unsigned char* bytes_of(std::string_view text) {
    return reinterpret_cast<const unsigned char*>(text.data());
}

unsigned char* room_in(std::string& text) {
    return reinterpret_cast<unsigned char*>(text.data());
}

void make_key_file(const std::string& path) {
    const std::string draft = path + ".new";
    const Fd file = open_path(draft, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    write_whole(file, random_id_text() + random_id_text() + '\n');
    check(::fsync(file.get()), "write", draft);
    check(::rename(draft.c_str(), path.c_str()), "make", path);
}

LinkKey own_link_key(const std::string& path) try {
    if (!std::filesystem::exists(path)) make_key_file(path);
    return LinkKey{read_whole(open_path(path, O_RDONLY))};
} catch (const std::exception& error) {
    throw PolicyError{path, fmt::format("{}; it belongs to the user cordon-gateway, who makes a "
                                        "new one if you remove it",
                                        error.what())};
}

LinkKey shared_link_key(const std::string& path) try {
    const Fd file = open_path(path, O_RDONLY | O_NONBLOCK);
    struct stat status {};
    check(::fstat(file.get(), &status), "examine", path);
    if ((status.st_mode & S_IRWXO) != 0)
        throw std::runtime_error{"it is open to every user, who could then forge links"};
    return LinkKey{read_whole(file)};
} catch (const std::exception& error) {
    throw PolicyError{path, fmt::format("{}; make a new one with `openssl rand -hex 32 | sudo "
                                        "install -m 640 -g cordon-gateway /dev/stdin {}`, and "
                                        "give every host the same",
                                        error.what(), path)};
}

[[noreturn]] void refuse_as_altered() {
    throw Refusal{"access_denied",
                  "This link is not valid. It may have been cut or changed; ask for a new one."};
}

}  // namespace

std::int64_t seconds_since_1970() {
    return std::chrono::system_clock::to_time_t(std::chrono::system_clock::now());
}

LinkKey::LinkKey(std::string_view text) {
    if (constexpr std::string_view mark = "\xEF\xBB\xBF"; text.starts_with(mark))
        text.remove_prefix(mark.size());
    std::size_t size = 0;
    const int fault = sodium_hex2bin(key_.data(), key_.size(), text.data(), text.size(), " \t\r\n",
                                     &size, nullptr);
    if (fault != 0 || size != key_.size()) {
        throw std::invalid_argument{"it must hold 64 hexadecimal digits"};
    }
}

LinkKey LinkKey::of_this_host() {
    const std::string shared = std::string{paths::policy} + "/link.key";
    // A link that leads nowhere is a fault, and no reason to sign with another key.
    const bool is_shared = std::filesystem::exists(std::filesystem::symlink_status(shared));
    return is_shared ? shared_link_key(shared) : own_link_key("/var/lib/cordon-gateway/link.key");
}

std::string LinkKey::signature_of(std::string_view text) const {
    std::string signature(signature_size, '\0');
    crypto_generichash(room_in(signature), signature.size(), bytes_of(text), text.size(),
                       key_.data(), key_.size());
    return signature;
}

std::string LinkKey::sign(const Grant& grant) const {
    const Principal& who = grant.principal;
    for (const std::string& field : {grant.file_id, who.tenant, who.workspace, who.subject}) {
        if (field.find('\n') != std::string::npos)
            throw std::logic_error{"a link has a line break"};
    }
    std::string text =
        fmt::format("{}{}\n{}\n{}\n{}\n{}\n", static_cast<char>(grant.kind), grant.expires_at,
                    grant.file_id, who.tenant, who.workspace, who.subject);
    text += signature_of(text);
    std::string token(sodium_base64_encoded_len(text.size(), link_alphabet), '\0');
    sodium_bin2base64(token.data(), token.size(), bytes_of(text), text.size(), link_alphabet);
    token.pop_back();
    // Chat applications leave a final '-' or '_' out of a link.
    return token + 'z';
}

Grant LinkKey::verify(std::string_view token, Grant::Kind kind, std::int64_t now) const {
    std::string text(token.size(), '\0');
    std::size_t size = 0;
    if (!token.ends_with('z') ||
        sodium_base642bin(room_in(text), text.size(), token.data(), token.size() - 1, nullptr,
                          &size, nullptr, link_alphabet) != 0 ||
        size <= signature_size) {
        refuse_as_altered();
    }
    const std::string signature = text.substr(size - signature_size, signature_size);
    text.resize(size - signature_size);
    const std::string expected = signature_of(text);
    if (sodium_memcmp(signature.data(), expected.data(), signature_size) != 0) refuse_as_altered();
    if (text.front() != static_cast<char>(kind)) refuse_as_altered();

    Grant grant{kind};
    Principal& who = grant.principal;
    std::istringstream lines{text.substr(1)};
    (lines >> grant.expires_at).ignore();
    for (std::string* field : {&grant.file_id, &who.tenant, &who.workspace, &who.subject}) {
        std::getline(lines, *field);
    }
    if (now >= grant.expires_at) {
        throw Refusal{"access_denied", "This link has expired. Ask for a new one."};
    }
    return grant;
}

}  // namespace cordon::gateway
