// The revisions of MCP. Their names are dates, so they sort by age.
#pragma once

#include <array>
#include <string_view>

namespace cordon::mcp {

using Revision = std::string_view;

inline constexpr Revision first_revision = "2024-11-05";
inline constexpr Revision batching_revision = "2025-03-26";  // the only one; tools gain annotations
inline constexpr Revision titles_revision = "2025-06-18";
inline constexpr Revision last_handshake_revision = "2025-11-25";
inline constexpr Revision stateless_revision = "2026-07-28";

inline constexpr std::array revisions{stateless_revision, last_handshake_revision, titles_revision,
                                      batching_revision, first_revision};

// What a stateless message has in its `_meta`.
inline constexpr const char* revision_key = "io.modelcontextprotocol/protocolVersion";
inline constexpr const char* capabilities_key = "io.modelcontextprotocol/clientCapabilities";
inline constexpr const char* server_key = "io.modelcontextprotocol/serverInfo";

}  // namespace cordon::mcp
