cli_dependencies = [
  service_dep,
  json_dep,
  sodium_dep,
  dependency('boost', modules: ['program_options'], include_type: 'system'),
  dependency('libutf8proc', include_type: 'system'),
]

# What the commands share.
cli_dep = declare_dependency(
  link_with: static_library(
    'cli',
    'command.cpp',
    'output.cpp',
    'places.cpp',
    cpp_args: '-DCORDON_BIN_DIR="@0@"'.format(get_option('prefix') / get_option('bindir')),
    dependencies: cli_dependencies,
  ),
  dependencies: cli_dependencies,
)

executable(
  'cordon',
  'image.cpp',
  'main.cpp',
  dependencies: cli_dep,
  install: true,
)
