// The back end of `cordon mcp`. A call goes to brokerd as it is, unless it needs the user's
// folders.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/bridge/background.hpp"
#include "cli/bridge/forwarder.hpp"
#include "cli/bridge/importer.hpp"
#include "cli/bridge/save_folder.hpp"
#include "cli/bridge/shared_folders.hpp"

namespace cordon::cli {

class Bridge {
public:
    // Without a `save_to`, the session must not offer save_file.
    Bridge(std::string workspace, std::vector<Fd> shared, Fd save_to);
    void handle(const mcp::CallPtr& call);

private:
    [[nodiscard]] std::string workspace_of(const mcp::Call& call) const;
    void forward(const mcp::CallPtr& call);
    void import_and_forward(const mcp::CallPtr& call, const Refusal& not_found);
    void explain_delete(const mcp::CallPtr& call, const Refusal& not_found);
    void list(const mcp::CallPtr& call);
    void save(const mcp::CallPtr& call);

    std::string workspace_;
    SharedFolders shared_;
    Importer importer_{shared_};
    SaveFolder save_folder_;
    Forwarder forwarder_;
    Background background_;
};

}  // namespace cordon::cli
