#include "worker/seccomp/filter.hpp"

#include <sys/mman.h>

#include <cerrno>
#include <cstring>
#include <iostream>
#include <sstream>

#include "common/error.hpp"
#include "common/io.hpp"

namespace cordon::worker {

Filter::Filter(std::uint32_t default_action)
    : context_{seccomp_init(default_action), seccomp_release} {
    check_sd(seccomp_attr_set(context_.get(), SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS)),
             "refuse foreign ABIs");
}

void Filter::add(std::uint32_t action, std::string_view calls,
                 std::initializer_list<scmp_arg_cmp> conditions) {
    std::istringstream names{std::string{calls}};
    for (std::string name; names >> name;) {
        const int number = seccomp_syscall_resolve_name(name.c_str());
        check_sd(
            seccomp_rule_add_array(context_.get(), action, number,
                                   static_cast<unsigned>(conditions.size()), conditions.begin()),
            "add a rule for " + name);
    }
}

Program Filter::compile() const {
    const Fd file{check(::memfd_create("filter", MFD_CLOEXEC), "make a memory file")};
    check_sd(seccomp_export_bpf(context_.get(), file.get()), "compile the filter");
    const std::string bytes = read_whole(file);
    Program program(bytes.size() / sizeof(sock_filter));
    std::memcpy(program.data(), bytes.data(), bytes.size());
    return program;
}

Program chain(Program first, const Program& second) {
    for (std::size_t at = 0; at < first.size(); ++at) {
        if (first[at].code != (BPF_RET | BPF_K) || first[at].k != SCMP_ACT_ALLOW) continue;
        first[at] = {.code = BPF_JMP | BPF_JA,
                     .k = static_cast<std::uint32_t>(first.size() - at - 1)};
    }
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

void print_header(std::string_view name, const Program& program) {
    std::cout << "#pragma once\n#include <linux/filter.h>\n#include <array>\n"
              << "inline constexpr std::array<sock_filter, " << program.size() << "> " << name
              << "{{\n";
    for (const sock_filter& step : program) {
        std::cout << '{' << step.code << ", " << +step.jt << ", " << +step.jf << ", " << step.k
                  << "U},\n";
    }
    std::cout << "}};\n";
}

}  // namespace cordon::worker
