foreach header : ['launch_paths.hpp', 'paths.hpp']
  configure_file(
    input: header + '.in',
    output: header,
    configuration: {
      'version': meson.project_version(),
      'libexec': libexec_dir,
      'data': data_dir,
      'sandbox': sandbox_dir,
      'policy': policy_dir,
    },
  )
endforeach

protocol_version = custom_target(
  input: files(
    'codec.hpp',
    'protocol/access.hpp',
    'protocol/admin.hpp',
    'protocol/backup.hpp',
    'protocol/batch.hpp',
    'protocol/bucket.hpp',
    'protocol/egress.hpp',
    'protocol/ending.hpp',
    'protocol/gateway.hpp',
    'protocol/guest.hpp',
    'protocol/handover.hpp',
    'protocol/hosts.hpp',
    'protocol/inspector.hpp',
    'protocol/job.hpp',
    'protocol/policy.hpp',
    'protocol/queue.hpp',
    'protocol/reload.hpp',
    'protocol/sandbox.hpp',
    'protocol/sessions.hpp',
    'protocol/sets.hpp',
    'protocol/shim.hpp',
    'protocol/spawn.hpp',
    'protocol/spec.hpp',
    'protocol/store.hpp',
    'protocol/workspaces.hpp',
  ),
  command: [find_program('protocol/version.sh'), '@INPUT@'],
  output: 'protocol_version.hpp',
  capture: true,
)

# Descriptors and messages. Needs no library, so that static programs can use it.
base_sources = [files('channel.cpp', 'error.cpp', 'io.cpp'), protocol_version]
base_dep = declare_dependency(
  link_with: static_library('base', base_sources, include_directories: top),
  include_directories: top,
)

toml_dep = dependency('tomlplusplus', include_type: 'system')
policy_dep = declare_dependency(
  link_with: static_library(
    'policy',
    'footprint.cpp',
    'policy/load.cpp',
    'policy/members.cpp',
    'policy/policy.cpp',
    'policy/quantity.cpp',
    'policy/read_access.cpp',
    'policy/read_bucket.cpp',
    'policy/read_egress.cpp',
    'policy/read_limits.cpp',
    'policy/read_tenant.cpp',
    'policy/section.cpp',
    'policy/web_address.cpp',
    dependencies: [base_dep, fmt_dep, toml_dep],
  ),
  dependencies: [base_dep, fmt_dep],
)

# The event loop, and what a daemon needs around it.
loop_dep = declare_dependency(
  link_with: static_library(
    'loop',
    'link.cpp',
    'log.cpp',
    'loop.cpp',
    'service.cpp',
    dependencies: [base_dep, systemd_dep],
  ),
  dependencies: [base_dep, systemd_dep],
)

# With the policy's parser and new ids, which spawnd does without.
service_dep = declare_dependency(
  link_with: static_library('service', 'id.cpp', 'live_policy.cpp', dependencies: [loop_dep, policy_dep]),
  dependencies: [loop_dep, policy_dep],
)

threads_dep = dependency('threads')
background_dep = declare_dependency(
  link_with: static_library('background', 'background.cpp', dependencies: [loop_dep, threads_dep]),
  dependencies: [loop_dep, threads_dep],
)

sha256_dep = declare_dependency(
  link_with: static_library(
    'sha256',
    'hashed_copy.cpp',
    'sha256.cpp',
    dependencies: [base_dep, crypto_dep, fmt_dep],
  ),
  dependencies: crypto_dep,
)

utf8proc_dep = dependency('libutf8proc', include_type: 'system')
file_name_dep = declare_dependency(
  link_with: static_library(
    'file_name',
    'file_name.cpp',
    dependencies: [base_dep, fmt_dep, utf8proc_dep],
  ),
  dependencies: [base_dep, fmt_dep],
)

file_set_dep = declare_dependency(
  link_with: static_library('file_set', 'file_set.cpp', dependencies: file_name_dep),
  dependencies: file_name_dep,
)

http_reader_dep = declare_dependency(
  link_with: static_library(
    'http_reader',
    'http_reader.cpp',
    dependencies: [base_dep, fmt_dep, dependency('boost', include_type: 'system')],
  ),
  dependencies: fmt_dep,
)

subdir('egress')

principal_dep = declare_dependency(
  link_with: static_library(
    'principal',
    'keys.cpp',
    'principal.cpp',
    dependencies: [file_name_dep, policy_dep, sha256_dep],
  ),
  dependencies: [file_name_dep, policy_dep, sha256_dep],
)

tenancy_dep = declare_dependency(
  link_with: static_library('tenancy', 'accounts.cpp', 'tenancy.cpp', dependencies: policy_dep),
  dependencies: policy_dep,
)
