#include "gatewayd/json_body.hpp"

#include <fmt/core.h>

#include "common/mcp/session.hpp"
#include "common/mcp/text.hpp"
#include "common/owning_steps.hpp"

namespace cordon::gateway {
namespace {

class BodyReader : public OwningSteps<BodyReader> {
public:
    BodyReader(const Visit& visit, Then<mcp::Line> done)
        : visit_{visit},
          limit_{visit.tenant()->limits.request},
          charge_{visit.caller->allowance},
          done_{std::move(done)} {}

    void start() {
        require_size(visit_.request().length.value_or(0));
        visit_.http->read(owning_step(&BodyReader::gather));
    }

    void fail(const std::exception_ptr& error) { done_(error); }

private:
    void require_size(std::uint64_t size) const {
        if (size <= limit_) return;
        throw Refusal{"too_large", fmt::format("A request may be up to {}. Send a larger file with "
                                               "PUT /files, or have the user do so by upload_link.",
                                               mcp::size_text(limit_))};
    }

    void gather(const std::string& bytes) {
        if (bytes.empty()) {
            charge_.set(0);
            return done_(std::move(body_));
        }
        require_size(body_.text.size() + bytes.size());
        if (!visit_.caller->allowance->has_room(bytes.size())) {
            throw Refusal{"busy", "Too many large requests are in flight; wait for their answers."};
        }
        body_.outline.feed(bytes);
        body_.text += bytes;
        charge_.set(body_.text.size());
        visit_.http->read(owning_step(&BodyReader::gather));
    }

    Visit visit_;
    std::uint64_t limit_;
    mcp::Charge charge_;
    Then<mcp::Line> done_;
    mcp::Line body_;
};

}  // namespace

void read_json_body(const Visit& visit, Then<mcp::Line> done) {
    std::make_shared<BodyReader>(visit, std::move(done))->start();
}

mcp::Json parse_json_body(const mcp::Line& body) {
    if (body.outline.depth() > mcp::max_depth || body.outline.values() > mcp::max_values) {
        throw HttpError{413, "too_large",
                        fmt::format("A request may nest {} deep and hold {} values.",
                                    mcp::max_depth, mcp::max_values)};
    }
    mcp::Json value = mcp::Json::parse(body.text, nullptr, false);
    if (value.is_discarded())
        throw HttpError{400, "invalid_argument", "The body must be valid JSON in UTF-8."};
    return value;
}

}  // namespace cordon::gateway
