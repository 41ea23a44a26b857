// PID 1 above a template. It builds the environment that every job inherits, starts the template,
// and stays: the kernel would kill all of the template's running jobs with it. The template
// ends when its socket closes, and this ends with the last of them.
//
// Usage: template-init CPUS MEMORY proxy|offline python|PROGRAM warm|bare PROCESSES

#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

#include "common/channel.hpp"
#include "common/error.hpp"
#include "common/protocol/egress.hpp"
#include "common/protocol/sandbox.hpp"

namespace cordon::worker {
namespace {

void set(const char* name, const std::string& value) {
    check(::setenv(name, value.c_str(), 1), "set", name);
}

void set_basic_environment() {
    set("PATH", "/opt/cordon/bin:/usr/local/bin:/usr/bin:/bin");
    set("HOME", "/tmp");
    set("TMPDIR", "/tmp");
    set("NSS_UNKNOWN_HOME", "/tmp");  // for getpwuid(), in an image without /etc/passwd
    set("LANG", "C.UTF-8");
    set("PYTHONPATH", "/opt/cordon/python/site");
    set("PYTHONUNBUFFERED", "1");  // a killed job keeps what it printed
    set("PYTHONDONTWRITEBYTECODE", "1");
    set("MPLBACKEND", "module://cordon_plots");
}

// Libraries would otherwise size themselves by the host's cores and memory.
void announce_size(double cpus, std::uint64_t memory) {
    const std::string threads =
        std::to_string(std::min(std::lround(std::ceil(cpus)), ::sysconf(_SC_NPROCESSORS_ONLN)));
    for (const char* name : {"CORDON_CPUS",
                             "PYTHON_CPU_COUNT",
                             "LOKY_MAX_CPU_COUNT",
                             "DASK_NUM_WORKERS",
                             "OMP_NUM_THREADS",
                             "OMP_THREAD_LIMIT",
                             "OPENBLAS_NUM_THREADS",
                             "MKL_NUM_THREADS",
                             "NUMEXPR_MAX_THREADS",
                             "NUMBA_NUM_THREADS",
                             "POLARS_MAX_THREADS",
                             "RAYON_NUM_THREADS",
                             "TOKIO_WORKER_THREADS",
                             "ARROW_IO_THREADS",
                             "GOMAXPROCS",
                             "ZSTD_NBTHREADS",
                             "MAGICK_THREAD_LIMIT",
                             "OPENCV_FOR_THREADS_NUM",
                             "MAX_CONCURRENCY" /* LibreOffice */,
                             "MC_CORES" /* R */}) {
        set(name, threads);
    }
    set("CORDON_MEMORY", std::to_string(memory));
    const std::string for_xz = std::to_string(memory / 4 * 3);
    set("XZ_DEFAULTS", "--threads=" + threads + " --memlimit-compress=" + for_xz);
}

void announce_proxy() {
    for (const char* name : {"HTTPS_PROXY", "HTTP_PROXY", "https_proxy", "http_proxy"}) {
        set(name, "http://127.0.0.1:" + std::to_string(proxy_port));
    }
    for (const char* name : {"NO_PROXY", "no_proxy"}) set(name, "localhost,127.0.0.1,::1");
    set("NODE_USE_ENV_PROXY", "1");  // which Node 22 was the first to know
    set("NODE_OPTIONS", "--require=/opt/cordon/node/use_proxy.cjs");
}

void forget_spawnd() {
    ::umask(022);
    sigset_t none{};
    check(::sigprocmask(SIG_SETMASK, &none, nullptr), "unblock signals");
    for (const int number : {SIGPIPE, SIGCHLD}) {
        if (std::signal(number, SIG_DFL) == SIG_ERR) throw_errno("reset a signal");
    }
}

// EM_NONE unless the file is a program.
Elf64_Half processor_of(const char* path) {
    const Fd file{::open(path, O_RDONLY | O_CLOEXEC)};
    Elf64_Ehdr header{};
    const bool is_program = ::read(file.get(), &header, sizeof header) == sizeof header &&
                            std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0;
    return is_program ? header.e_machine : EM_NONE;
}

// As when the directory of images was copied from another host. Every image has `env`.
void refuse_foreign_image() {
    const Elf64_Half theirs = processor_of("/usr/bin/env");
    if (theirs == EM_NONE || theirs == processor_of("/opt/cordon/template-init")) return;
    const std::string fault =
        "the image is for another processor than this host's: an admin must build it here, with "
        "`cordon image build`";
    send(Fd{template_socket_number}, TemplateEntered{fault});
    throw std::runtime_error{fault};
}

void run(const std::vector<std::string>& arguments) {
    refuse_foreign_image();
    forget_spawnd();
    set_basic_environment();
    announce_size(std::stod(arguments.at(1)), std::stoull(arguments.at(2)));
    if (arguments.at(3) == "proxy") announce_proxy();

    if (check(::fork(), "fork") == 0) {
        if (const std::string& program = arguments.at(4); program != "python") {
            ::execl(program.c_str(), program.c_str(), nullptr);
            throw_errno("run", program);
        }
        ::execlp("python3", "python3", "/opt/cordon/python/template.py", arguments.at(5).c_str(),
                 arguments.at(6).c_str(), nullptr);
        throw_errno("run the image's python3");
    }
    ::close(template_socket_number);  // so that spawnd sees the template's end
    while (::wait(nullptr) > 0) {
    }
}

}  // namespace
}  // namespace cordon::worker

int main(int count, char** arguments) {
    try {
        cordon::worker::run({arguments, arguments + count});
        return EXIT_SUCCESS;
    } catch (const std::exception& error) {
        static_cast<void>(std::fprintf(stderr, "template-init: %s\n", error.what()));
        return EXIT_FAILURE;
    }
}
