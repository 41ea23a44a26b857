cli_dependencies = [
  service_dep,
  file_name_dep,
  mcp_dep,
  json_dep,
  sodium_dep,
  utf8proc_dep,
  dependency('threads'),
  dependency('boost', modules: ['program_options'], include_type: 'system'),
]

# What the commands share.
cli_dep = declare_dependency(
  link_with: static_library(
    'cli',
    'bridge/background.cpp',
    'bridge/bridge.cpp',
    'bridge/file_list.cpp',
    'bridge/forwarder.cpp',
    'bridge/importer.cpp',
    'bridge/save_folder.cpp',
    'bridge/shared_folders.cpp',
    'broker_client.cpp',
    'command.cpp',
    'job_report.cpp',
    'output.cpp',
    'places.cpp',
    'progress_bar.cpp',
    'save.cpp',
    'script.cpp',
    'transfer.cpp',
    cpp_args: '-DCORDON_BIN_DIR="@0@"'.format(get_option('prefix') / get_option('bindir')),
    dependencies: cli_dependencies,
  ),
  dependencies: cli_dependencies,
)

executable(
  'cordon',
  'audit.cpp',
  'doctor.cpp',
  'doctor_host.cpp',
  'doctor_installation.cpp',
  'doctor_jobs.cpp',
  'image.cpp',
  'main.cpp',
  'mcp.cpp',
  'metrics.cpp',
  'policy.cpp',
  'policy_check.cpp',
  'policy_text.cpp',
  'quarantine.cpp',
  'run.cpp',
  'stored.cpp',
  dependencies: [cli_dep, egress_rules_dep, tenancy_dep, toml_dep],
  install: true,
)
install_data(
  'completion.bash',
  rename: 'cordon',
  install_dir: get_option('datadir') / 'bash-completion/completions',
)
