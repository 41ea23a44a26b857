project(
  'cordon',
  'cpp',
  version: '0.4.0',
  meson_version: '>= 1.0',
  default_options: [
    'cpp_std=c++20',
    'warning_level=2',
    'werror=true',
    'optimization=2',
    'debug=false',
    'b_pie=true',
    # Most of a file's time in the compiler and in clang-tidy goes to headers that its neighbours share.
    'unity=on',
    'unity_size=16',
    'prefix=/usr',
  ],
)

cpp = meson.get_compiler('cpp')
top = include_directories('.')

libexec_dir = get_option('prefix') / get_option('libexecdir') / 'cordon'
data_dir = get_option('prefix') / get_option('datadir') / 'cordon'
sandbox_dir = get_option('prefix') / 'lib' / 'cordon' / 'sandbox'
policy_dir = '/etc/cordon'

add_project_arguments(
  '-Wshadow',
  '-Wformat=2',
  '-Wno-missing-field-initializers',
  '-fstack-protector-strong',
  '-fstack-clash-protection',
  '-D_GLIBCXX_ASSERTIONS',
  language: 'cpp',
)
is_x86 = host_machine.cpu_family() == 'x86_64'
if not is_x86
  # Bytes then compare as they do where the parsers are fuzzed.
  add_project_arguments('-fsigned-char', language: 'cpp')
endif
add_project_link_arguments('-Wl,-z,relro,-z,now', language: 'cpp')

systemd_dep = dependency('libsystemd', include_type: 'system')
fmt_dep = dependency('fmt', include_type: 'system')
json_dep = dependency('nlohmann_json', include_type: 'system')
libsodium = dependency('libsodium', include_type: 'system')
sodium_dep = declare_dependency(
  link_whole: static_library('start_sodium', 'common/start_sodium.cpp', dependencies: libsodium),
  dependencies: libsodium,
)
crypto_dep = dependency('libcrypto', version: '>= 3', include_type: 'system')
seccomp_dep = dependency('libseccomp', include_type: 'system')

subdir('common')
subdir('common/mcp')
subdir('brokerd')
subdir('inspector')
subdir('collectd/inspection')
subdir('collectd')
subdir('egressd')
subdir('gatewayd')
subdir('bucketd')
subdir('worker')
subdir('spawnd')
subdir('microvm')

subdir('cli')
subdir('policy')
subdir('image')
subdir('units')
subdir('docs')

if not meson.is_cross_build()
  # A time limit is only for a hang, also on a busy machine.
  add_test_setup('patient', is_default: true, timeout_multiplier: 10)
  subdir('tests/unit')
  subdir('tests/fuzz')
endif
