// The input is a file's name, a line end, and its content.
#include <clocale>
#include <cstdint>

#include "common/channel.hpp"
#include "common/file_name.hpp"
#include "inspector/examine.hpp"
#include "tests/fuzz/property.hpp"

using namespace cordon;
using namespace cordon::inspector;

// As under the inspector's own limit, a decoder that asks for more memory is refused it.
extern "C" const char* __asan_default_options() {
    return "allocator_may_return_null=1:max_allocation_size_mb=512";
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    static Examiner examiner = [] {
        require(std::setlocale(LC_CTYPE, "C.UTF-8") != nullptr, "the locale is the inspector's");
        Examiner made;
        made.load_rules(compile_rules({SHIPPED_RULES "/shipped.yar"}));
        return made;
    }();
    const std::string_view input{reinterpret_cast<const char*>(data), size};
    const std::size_t end = input.find('\n');
    if (end > max_name_size) return 0;
    const std::string name{input.substr(0, end)};

    for (const bool upload : {false, true}) {
        const auto [report, picture] =
            examiner.examine({.name = name, .describe_only = upload}, input.substr(end + 1));
        require(!upload || !report.objection, "an upload is never refused");
        require(picture.empty() || (report.active_content.empty() && !report.objection),
                "only a harmless file has a preview");
        require(picture.size() <= max_picture_size, "a preview fits");
        require(valid_utf8(report.table_preview) == report.table_preview, "rows are valid text");
        require(encode(report, reply_kind).body.size() <= small_message, "a report is small");
    }
    return 0;
}
