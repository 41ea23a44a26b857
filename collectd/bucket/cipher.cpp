#include "collectd/bucket/cipher.hpp"

#include <fmt/format.h>
#include <sodium.h>

namespace cordon::collect {
namespace {

using StreamState = crypto_secretstream_xchacha20poly1305_state;
constexpr std::size_t stream_header_size = crypto_secretstream_xchacha20poly1305_HEADERBYTES;
constexpr std::size_t seal_size = crypto_secretstream_xchacha20poly1305_ABYTES;
constexpr unsigned char inner_tag = crypto_secretstream_xchacha20poly1305_TAG_MESSAGE;
constexpr unsigned char final_tag = crypto_secretstream_xchacha20poly1305_TAG_FINAL;

const unsigned char* octets(std::string_view text) {
    return reinterpret_cast<const unsigned char*>(text.data());
}

unsigned char* append_room(std::string& text, std::size_t size) {
    text.resize(text.size() + size);
    return reinterpret_cast<unsigned char*>(text.data() + text.size() - size);
}

}  // namespace

Cipher::Cipher(std::string_view secret) {
    if (secret.starts_with("\xef\xbb\xbf")) secret.remove_prefix(3);
    Key master{};
    std::size_t size = 0;
    if (sodium_hex2bin(master.data(), master.size(), secret.data(), secret.size(), " \t\r\n", &size,
                       nullptr) != 0 ||
        size != master.size()) {
        throw std::invalid_argument{"it must hold 64 hexadecimal digits"};
    }
    crypto_kdf_derive_from_key(for_contents_.data(), Key{}.size(), 1, "cordon-b", master.data());
    crypto_kdf_derive_from_key(for_aliases_.data(), Key{}.size(), 2, "cordon-b", master.data());
}

std::string Cipher::alias(std::string_view text) const {
    std::array<unsigned char, 16> hash{};
    crypto_generichash(hash.data(), hash.size(), octets(text), text.size(), for_aliases_.data(),
                       for_aliases_.size());
    return fmt::format("{:02x}", fmt::join(hash, ""));
}

std::string Cipher::encrypt(const std::string& key, std::string_view text) const {
    Writer writer{*this, key};
    for (std::size_t at = 0; at <= text.size(); at += block_size)
        writer.add(text.substr(at, block_size));
    return std::move(writer.bytes);
}

std::string Cipher::decrypt(const std::string& key, std::string_view bytes) const {
    std::string text;
    Reader reader{*this, key, [&](std::string_view block) { text += block; }};
    reader.add(bytes);
    reader.finish();
    return text;
}

Cipher::Writer::Writer(const Cipher& cipher, std::string key)
    : key_{std::move(key)}, state_{std::make_shared<StreamState>()} {
    crypto_secretstream_xchacha20poly1305_init_push(
        state_.get(), append_room(bytes, stream_header_size), cipher.for_contents_.data());
}

void Cipher::Writer::add(std::string_view block) {
    crypto_secretstream_xchacha20poly1305_push(
        state_.get(), append_room(bytes, block.size() + seal_size), nullptr, octets(block),
        block.size(), octets(key_), key_.size(), block.size() < block_size ? final_tag : inner_tag);
}

Cipher::Reader::Reader(const Cipher& cipher, std::string key,
                       std::function<void(std::string_view)> sink)
    : cipher_{cipher}, key_{std::move(key)}, sink_{std::move(sink)} {}

void Cipher::Reader::add(std::string_view bytes) {
    unread_ += bytes;
    std::string_view rest = unread_;
    if (!state_) {
        if (rest.size() < stream_header_size) return;
        state_ = std::make_shared<StreamState>();
        crypto_secretstream_xchacha20poly1305_init_pull(state_.get(), octets(rest),
                                                        cipher_.for_contents_.data());
        rest.remove_prefix(stream_header_size);
    }
    for (; rest.size() >= block_size + seal_size; rest.remove_prefix(block_size + seal_size))
        open(rest.substr(0, block_size + seal_size), inner_tag);
    unread_.erase(0, unread_.size() - rest.size());
}

void Cipher::Reader::finish() {
    if (!state_ || unread_.size() < seal_size) throw Undecipherable{key_};
    open(unread_, final_tag);
}

void Cipher::Reader::open(std::string_view block, unsigned char expected_tag) {
    std::string text;
    unsigned char tag = 0;
    if (crypto_secretstream_xchacha20poly1305_pull(
            state_.get(), append_room(text, block.size() - seal_size), nullptr, &tag, octets(block),
            block.size(), octets(key_), key_.size()) != 0 ||
        tag != expected_tag) {
        throw Undecipherable{key_};
    }
    sink_(text);
}

}  // namespace cordon::collect
