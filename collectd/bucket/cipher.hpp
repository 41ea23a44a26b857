// The encryption of objects: libsodium's secretstream, in blocks of 1 MiB. Each block is bound to
// its object's key, so none can be cut off, reordered or passed off as another's.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

struct crypto_secretstream_xchacha20poly1305_state;

namespace cordon::collect {

class Undecipherable : public std::runtime_error {
public:
    explicit Undecipherable(const std::string& key)
        : std::runtime_error{"the bucket's object " + key +
                             " is damaged, or was written with another key"} {}
};

class Cipher {
public:
    static constexpr std::size_t block_size = 1 << 20;

    // `secret` is 64 hexadecimal digits, perhaps with white space. Throws std::invalid_argument.
    explicit Cipher(std::string_view secret);

    // 32 hexadecimal digits, which tell nothing of `text` without the secret.
    [[nodiscard]] std::string alias(std::string_view text) const;
    [[nodiscard]] std::string encrypt(const std::string& key, std::string_view text) const;
    [[nodiscard]] std::string decrypt(const std::string& key, std::string_view bytes) const;

    class Writer {
    public:
        Writer(const Cipher& cipher, std::string key);
        // Each block is full, but for the last, which must not be.
        void add(std::string_view block);
        std::string bytes;  // the caller takes them away

    private:
        std::string key_;
        std::shared_ptr<crypto_secretstream_xchacha20poly1305_state> state_;
    };

    // Its methods throw Undecipherable.
    class Reader {
    public:
        Reader(const Cipher& cipher, std::string key, std::function<void(std::string_view)> sink);
        void add(std::string_view bytes);
        void finish();

    private:
        void open(std::string_view block, unsigned char expected_tag);

        const Cipher& cipher_;
        std::string key_;
        std::function<void(std::string_view)> sink_;
        std::string unread_;
        std::shared_ptr<crypto_secretstream_xchacha20poly1305_state> state_;  // after the header
    };

private:
    using Key = std::array<unsigned char, 32>;
    Key for_contents_{};
    Key for_aliases_{};
};

}  // namespace cordon::collect
