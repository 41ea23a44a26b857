# The shim runs in a worker and the agent in its guest. Both are static.

relay_sources = files('channel/tunnels.cpp', 'channel/wire.cpp', 'shim/relay.cpp', 'shim/unpacker.cpp')
input_files_source = files('agent/input_files.cpp')

# The linker takes from it only what each program uses.
microvm_library = static_library(
  'microvm',
  relay_sources,
  include_directories: top,
  override_options: unsanitized,
)

# For the tests. Only a build with sanitizers needs a second copy.
tested_library = microvm_library
if get_option('b_sanitize') != 'none'
  tested_library = static_library('relay', relay_sources, include_directories: top)
endif
relay_dep = declare_dependency(link_with: tested_library, dependencies: base_dep)

# The guest's machine and kernel are x86-64's.
if not is_x86
  subdir_done()
endif

vmm_filter = custom_target(
  command: executable('vmm-filter', 'shim/vmm_filter.cpp', dependencies: filter_dep),
  output: 'vmm_filter.hpp',
  capture: true,
)

foreach name, sources : {
  'shim': [
    format_disk_source,
    'shim/initramfs.cpp',
    'shim/main.cpp',
    'shim/vmm.cpp',
    vmm_filter,
  ],
  'agent': [
    'agent/boot.cpp',
    input_files_source,
    'agent/main.cpp',
    'agent/results.cpp',
    'agent/sandbox.cpp',
    launch_sources,
  ],
}
  executable(
    'cordon-microvm-' + name,
    sources,
    objects: name == 'shim' ? confine_module.extract_all_objects(recursive: false) : [],
    link_with: microvm_library,
    dependencies: static_base_dep,
    override_options: unsanitized + ['b_pie=false'],
    install: true,
    install_dir: libexec_dir,
  )
endforeach

install_data('cordon-microvm.tmpfiles', rename: 'cordon-microvm.conf', install_dir: 'lib/tmpfiles.d')
