// Plays the input to an MCP session as a client's lines. Whatever they are, each answer must be
// JSON, and the session must give back all that it held.
#include <sys/mman.h>
#include <systemd/sd-event.h>

#include <cstdint>
#include <nlohmann/json.hpp>
#include <sstream>

#include "common/io.hpp"
#include "common/mcp/session.hpp"
#include "tests/fuzz/property.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace cordon;
    const Fd answers{::memfd_create("answers", MFD_CLOEXEC)};
    const Fd requests = sealed_file({reinterpret_cast<const char*>(data), size});
    ::lseek(requests.get(), 0, SEEK_SET);

    const auto allowance = std::make_shared<mcp::Allowance>();
    const auto back_end = [](const mcp::CallPtr& call) {
        call->progress("running");
        // It stays pending, for a cancellation to find.
        if (call->name() == "run_code") return;
        call->reply(mcp::tool_result(mcp::to_text(call->arguments())));
    };
    std::shared_ptr<mcp::Session> session;
    session = mcp::Session::open(duplicate(requests), duplicate(answers),
                                 {.max_line = 1024,
                                  .allowance = allowance,
                                  .offers_save_file = true,
                                  .offers_extensions = true,
                                  .handle = back_end,
                                  .closed = [&] { session.reset(); }});
    while (session) sd_event_run(event_loop(), UINT64_MAX);

    require(allowance->used == 0, "the allowance is given back");
    std::istringstream lines{read_whole(answers, SIZE_MAX)};
    for (std::string line; std::getline(lines, line);) {
        require(mcp::Json::accept(line), "an answer is JSON");
    }
    return 0;
}
