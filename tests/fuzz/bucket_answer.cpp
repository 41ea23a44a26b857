#include <algorithm>
#include <cstdint>

#include "bucketd/credentials.hpp"
#include "bucketd/documents.hpp"
#include "bucketd/slurm.hpp"
#include "common/steps.hpp"
#include "tests/fuzz/property.hpp"

using namespace cordon;
using namespace cordon::bucket;

namespace {

bool is_one_line(const std::string& text) {
    return std::all_of(text.begin(), text.end(), [](char c) { return c >= ' ' && c <= '~'; });
}

}  // namespace

// All that bucketd reads: a server's XML and ETags, squeue's lines, and the credentials.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const std::string_view text{reinterpret_cast<const char*>(data), size};
    const ServerError error = error_in(text);
    require(is_one_line(error.code + error.message), "an error is safe in a log");
    attempt([&] {
        for (const ListedObject& object : page_in(text, "p/").objects) {
            require(is_key(object.key), "a listed key can be asked for");
            require(is_one_line(object.etag), "a listed ETag is safe in a header");
        }
    });
    attempt([&] { require(!upload_id_in(text).empty(), "an upload has an id"); });
    attempt([&] {
        const std::string etag = bare_etag(text);
        require(is_one_line(etag) && bare_etag(etag) == etag, "an ETag has one spelling");
    });
    attempt([&] {
        const Credentials found = parse_credentials(text);
        require(is_one_line(found.key_id + found.session_token),
                "credentials are safe in a header");
    });
    for (const SlurmJob& job : queue_in(text).jobs) {
        require(is_one_line(job.word), "Slurm's word is safe in a log");
    }
    return 0;
}
