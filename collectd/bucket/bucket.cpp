#include "collectd/bucket/bucket.hpp"

#include <poll.h>

#include "common/channel.hpp"
#include "common/io.hpp"
#include "common/read_range.hpp"
#include "common/steps.hpp"

namespace cordon::collect {
namespace {

constexpr std::uint64_t usual_part_size = 8 << 20;
constexpr std::uint64_t most_parts = 9000;  // S3 takes 10,000
constexpr std::size_t connections_kept = 16;

}  // namespace

Bucket::Bucket(std::string socket_path, Cipher cipher)
    : socket_path_{std::move(socket_path)}, cipher_{cipher} {}

Fd Bucket::take_connection() {
    for (const std::lock_guard lock{mutex_}; !idle_.empty();) {
        Fd socket = std::move(idle_.back());
        idle_.pop_back();
        pollfd hang_up{.fd = socket.get(), .events = POLLIN};
        if (::poll(&hang_up, 1, 0) == 0) return socket;
    }
    try {
        return connect_to_daemon(socket_path_);
    } catch (const std::exception& error) {
        throw BucketFault{std::string{error.what()} +
                          "; install cordon-bucket, and start cordon-bucketd.socket"};
    }
}

Packet Bucket::exchange(const Packet& request) try {
    Fd socket = take_connection();
    send_packet(socket, request);
    Packet reply = receive_kind(socket, reply_kind, large_message);
    const std::lock_guard lock{mutex_};
    if (idle_.size() < connections_kept) idle_.push_back(std::move(socket));
    return reply;
} catch (const std::exception& error) {
    throw BucketFault{error.what()};
}

std::optional<std::string> Bucket::put(const std::string& key, std::string_view text,
                                       const std::optional<std::string>& replaces) {
    return ask(PutObject{key, sealed_file(cipher_.encrypt(key, text)), replaces}).etag;
}

Bucket::Object Bucket::get(const std::string& key, const std::string& unless) {
    const Fetched fetched = ask(GetObject{key, unless});
    Object object{fetched.state, fetched.etag};
    if (fetched.state == Fetched::State::found)
        object.text = cipher_.decrypt(key, read_whole(fetched.content.value(), largest_transfer));
    return object;
}

void Bucket::remove(const std::string& key) {
    ask(DeleteObject{key});
}

void Bucket::list(const std::string& prefix,
                  const std::function<void(const ListedObject&)>& found) {
    for (ObjectPage page = ask(ListObjects{prefix});; page = ask(ListObjects{prefix, page.next})) {
        for (const ListedObject& object : page.objects) found(object);
        if (page.next.empty()) return;
    }
}

void Bucket::put_file(const std::string& key, const Fd& file, std::uint64_t size,
                      const Sink& seen) {
    Cipher::Writer writer{cipher_, key};
    std::uint64_t offset = 0;
    const auto next_part = [&] {
        while (offset <= size &&
               writer.bytes.size() < std::max(usual_part_size, size / most_parts)) {
            const std::size_t wanted = std::min<std::uint64_t>(Cipher::block_size, size - offset);
            const std::string block = read_range(file, offset, wanted);
            if (block.size() < wanted) throw std::runtime_error{"a file shrank while it was sent"};
            seen(block);
            writer.add(block);
            offset += Cipher::block_size;
        }
        return sealed_file(std::exchange(writer.bytes, {}));
    };
    Fd first = next_part();
    if (offset > size) return static_cast<void>(ask(PutObject{key, std::move(first)}));

    const Multipart upload = ask(BeginParts{key});
    const auto error = attempt([&] {
        std::vector<std::string> etags;
        for (std::uint32_t number = 1; number == 1 || offset <= size; ++number) {
            Fd part = number == 1 ? std::exchange(first, {}) : next_part();
            etags.push_back(ask(PutPart{upload, number, std::move(part)}).etag.value());
        }
        ask(FinishParts{upload, etags});
    });
    if (!error) return;
    attempt([&] { ask(AbortParts{upload}); });
    std::rethrow_exception(error);
}

bool Bucket::get_file(const std::string& key, const Sink& seen) {
    Cipher::Reader reader{cipher_, key, seen};
    for (std::uint64_t offset = 0;; offset += usual_part_size) {
        const Fetched part = ask(GetObject{key, "", offset, usual_part_size});
        if (part.state != Fetched::State::found) return false;
        std::uint64_t size = 0;
        for (std::string block;
             !(block = read_range(part.content.value(), size, Cipher::block_size)).empty();) {
            reader.add(block);
            size += block.size();
        }
        if (size < usual_part_size) break;
    }
    reader.finish();
    return true;
}

}  // namespace cordon::collect
