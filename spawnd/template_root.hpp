// The birth of a template, in a child of spawnd's.
#pragma once

#include <cstdint>

#include "common/codec.hpp"
#include "spawnd/spec.hpp"

namespace cordon::spawnd {

// From the child: it has its user namespace, or `fault` says why not.
struct TemplateEntered {
    static constexpr MessageKind kind = 710;
    std::string fault;
    CORDON_FIELDS(fault)
};

// To the child: its ids are mapped and it is in its scope.
struct TemplateMayStart {
    static constexpr MessageKind kind = 711;
    static CORDON_FIELDS()
};

// Returns the pidfd of a child that talks on `socket`.
Fd fork_template(const SandboxSpec& spec, std::uint32_t uid, const Fd& socket);

// A detached, read-only copy of the mount at `path` below `directory`.
Fd read_only_mount(int directory, const std::string& path, std::uint64_t attributes);

}  // namespace cordon::spawnd
