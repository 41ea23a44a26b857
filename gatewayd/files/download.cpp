#include "gatewayd/files/download.hpp"

#include <fmt/core.h>

#include "common/log.hpp"
#include "common/mcp/extensions.hpp"
#include "common/read_range.hpp"
#include "common/sha256.hpp"
#include "gatewayd/files/attachment.hpp"
#include "gatewayd/http/ranges.hpp"

namespace cordon::gateway {
namespace {

constexpr std::size_t download_block = 256 * kib;

// One thread at a time reads it.
struct Content {
    Fd file;
    ByteRange left;
    std::string sha256;
    std::optional<Sha256> sum;  // if the whole file is sent

    // Of a damaged file the last block is kept back, so that no client takes it for whole.
    std::string next_block() {
        const std::size_t size = std::min<std::uint64_t>(left.size(), download_block);
        std::string block = read_range(file, left.first, size);
        left.first += size;
        if (sum) sum->add(block);
        if (block.size() < size || (sum && left.size() == 0 && sum->finish() != sha256)) {
            log::alarm("a stored file does not match its SHA-256; run `cordon store verify`");
            throw Refusal{"damaged", "The stored copy is damaged. Upload or make the file again."};
        }
        return block;
    }
};

class Download : public Steps<Download> {
public:
    explicit Download(const Visit& visit) : visit_{visit}, charge_{visit.caller->allowance} {}

    void start(const std::string& file_id) {
        // This throws `busy` well before the allowance is spent.
        const auto cancel = visit_.caller->broker->ask(
            mcp::Question::for_method(mcp::open_file, {{"file_id", file_id}}),
            step(&Download::describe));
        charge_.set(download_block);
        visit_.http->on_over([self = shared_from_this(), cancel] { cancel(); });
    }

    void fail(const std::exception_ptr& error) { fail_request(*visit_.http, error); }

private:
    void describe(mcp::Answer opened) {
        const mcp::Json& file = opened.result.at("file");
        const std::uint64_t size = file.at("size");
        content_->file = std::move(opened.descriptor);
        content_->sha256 = file.at("sha256");
        content_->left = {0, size, size};
        fields_ =
            attachment_fields(mcp::text_of(file.at("name")), mcp::text_of(file.at("media_type")),
                              file.value("active_content", false));
        const std::string tag = '"' + content_->sha256 + '"';
        fields_.emplace_back("ETag", tag);
        fields_.emplace_back("Accept-Ranges", "bytes");
        const bool is_head = visit_.request().method == "HEAD";
        if (!is_head && visit_.request().field("If-Range").value_or(tag) == tag) narrow_to_range();
        length_ = content_->left.size();
        if (length_ == size) content_->sum.emplace();
        if (!is_head) return read_block();
        visit_.http->begin(status_, fields_, length_);
        visit_.http->end();
    }

    void narrow_to_range() {
        const std::uint64_t size = content_->left.total;
        const auto range = requested_range(visit_.request().field("Range").value_or(""), size);
        if (!range) return;
        if (range->size() == 0) {
            visit_.http->add_field("Content-Range", fmt::format("bytes */{}", size));
            throw HttpError{416, "invalid_argument", fmt::format("The file has {} bytes.", size)};
        }
        status_ = 206;
        content_->left = *range;
        fields_.emplace_back("Content-Range",
                             fmt::format("bytes {}-{}/{}", range->first, range->end - 1, size));
    }

    void read_block() {
        visit_.renew_admission();
        const Principal& who = visit_.caller->principal;
        visit_.parts.background.run(
            {who.tenant, who.workspace}, [content = content_] { return content->next_block(); },
            step(&Download::send_block));
    }

    void send_block(std::string block) {
        if (!visit_.http->has_begun()) visit_.http->begin(status_, fields_, length_);
        visit_.http->write(std::move(block), step(&Download::read_block));
        if (content_->left.size() == 0) visit_.http->end();
    }

    Visit visit_;
    mcp::Charge charge_;
    std::shared_ptr<Content> content_ = std::make_shared<Content>();
    int status_ = 200;
    HttpFields fields_;
    std::uint64_t length_ = 0;
};

}  // namespace

void send_file(const Visit& visit, const std::string& file_id) {
    std::make_shared<Download>(visit)->start(file_id);
}

}  // namespace cordon::gateway
