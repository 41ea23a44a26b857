# Unoptimised, which halves the time to compile them.
unit_options = ['optimization=0']
doctest_dep = declare_dependency(
  link_whole: static_library('doctest_main', 'main.cpp', override_options: unit_options),
  compile_args: ['-O0', '-U_FORTIFY_SOURCE'],  # whatever CXXFLAGS says
  include_directories: top,
)

subdir('collectd')
subdir('common')
subdir('inspector')
subdir('microvm')
subdir('egress')
subdir('broker')
subdir('bucketd')
subdir('cli')
subdir('spawnd')
