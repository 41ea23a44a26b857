# Everything but launch/ runs inside an image, so it may depend on nothing that the image supplies but
# Python: the programs are static, and the library uses no C library at all.

# Making a sandbox's template: spawnd does it on the host, and the agent in a microVM.
launch_sources = files('launch/process.cpp', 'launch/template_root.cpp')
format_disk_source = files('launch/format_disk.cpp')

filter_dep = declare_dependency(
  link_with: static_library('filter', 'seccomp/filter.cpp', dependencies: [base_dep, seccomp_dep]),
  dependencies: [base_dep, seccomp_dep],
)
job_filter = custom_target(
  command: executable('job-filter', 'seccomp/job_filter.cpp', dependencies: filter_dep),
  output: 'job_filter.hpp',
  capture: true,
)

confine_module = shared_module(
  'confine',
  'confine/arenas.cpp',
  'confine/confine.cpp',
  'confine/fork_server.cpp',
  'confine/hand_over.cpp',
  job_filter,
  include_directories: top,
  # Optimised whatever CXXFLAGS says: two processes share a stack, so little may be kept on it.
  cpp_args: ['-O2', '-fno-stack-protector', '-U_GLIBCXX_ASSERTIONS'],
  link_args: ['-nostdlib', '-Wl,--no-undefined'],
  gnu_symbol_visibility: 'hidden',
  override_options: ['optimization=2', 'b_sanitize=none'],
  install: true,
  install_dir: sandbox_dir,
)

# A sanitizer's run-time library cannot be linked statically.
unsanitized = ['b_sanitize=none']
static_base_dep = declare_dependency(
  link_with: static_library(
    'static_base',
    base_sources,
    include_directories: top,
    override_options: unsanitized,
  ),
  include_directories: top,
  link_args: '-static-pie',
)
foreach name, sources : {
  'template-init': ['init/template_init.cpp'],
  'job-init': [
    'init/job_init.cpp',
    'init/data_view.cpp',
    'init/ending.cpp',
    'init/furnish.cpp',
    'init/outputs.cpp',
    'init/shim.cpp',
    'init/step.cpp',
    'launch/process.cpp',
  ],
}
  executable(
    name,
    sources,
    dependencies: static_base_dep,
    override_options: unsanitized + ['b_pie=false'],
    install: true,
    install_dir: sandbox_dir,
  )
endforeach

# Each name has a directory of its own, which is on a job's PATH if the image has that name too.
executable(
  'python3',
  'python3/main.cpp',
  dependencies: static_base_dep,
  override_options: unsanitized + ['b_pie=false'],
  install: true,
  install_dir: sandbox_dir / 'warm' / 'python3',
)
install_symlink('python', pointing_to: '../python3/python3', install_dir: sandbox_dir / 'warm' / 'python')

install_data('node/use_proxy.cjs', install_dir: sandbox_dir / 'node')
install_subdir(
  'python',
  install_dir: sandbox_dir,
  exclude_directories: [
    '__pycache__',
    'cordon_python3/__pycache__',
    'cordon_session/__pycache__',
    'site/__pycache__',
    'site/cordon_notebook/__pycache__',
  ],
)
