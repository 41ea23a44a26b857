# shellcheck shell=bash disable=SC2034  # the scripts that source this use the lists
# Every Debian package that the project needs. Keep debian/control in step.

build_packages=(
    g++ meson ninja-build pkgconf ccache python3 doctest-dev nlohmann-json3-dev
    libarchive-dev libboost-dev libboost-program-options-dev libc-ares-dev libcurl4-openssl-dev
    libfmt-dev libidn2-dev libjpeg-dev libmagic-dev libpng-dev libpugixml-dev libseccomp-dev
    libsodium-dev libsqlite3-dev libssl-dev libsystemd-dev libtomlplusplus-dev libutf8proc-dev
    libre2-dev libyara-dev
    libbz2-dev libdeflate-dev libexif-dev liblz4-dev liblzma-dev libminizip-dev libzstd-dev
    nettle-dev
)
stack_packages=(mmdebstrap debian-archive-keyring util-linux mount)
test_packages=(clamav-daemon python3-pytest python3-jsonschema iproute2 openssl procps)
lint_packages=(clang-format clang-tidy shellcheck flake8 mypy git)

# What an installed Cordon may rely on: tools/with-stack boots a system that has nothing else.
runtime_libraries=(
    boost_program_options bz2 cares curl deflate exif fmt idn2 jansson jpeg lz4 lzma magic minizip
    nettle png pugixml re2 seccomp sodium sqlite3 systemd tomlplusplus utf8proc z zstd
)
runtime_packages=(systemd dbus-broker ca-certificates python3 mount)

# Installs those of the named packages that are missing. Touches apt only if there are any.
install_packages() {
    local installed package missing=()
    installed=$(dpkg-query --show -f '${db:Status-Status} ${Package}\n' "$@" 2>/dev/null) || true
    for package; do
        [[ $'\n'$installed$'\n' == *$'\n'"installed $package"$'\n'* ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    command -v apt-get >/dev/null || die "this needs Debian or Ubuntu, to install: ${missing[*]}"
    require_root
    say "installing ${missing[*]}"
    (
        flock 9
        apt-get update -qq || say "some package lists could not be fetched; trying with the rest"
        DEBIAN_FRONTEND=noninteractive apt-get install -y -q --no-install-recommends \
            -o DPkg::Lock::Timeout=600 "${missing[@]}"
    ) 9</var/lib/apt </dev/null >&2
}
