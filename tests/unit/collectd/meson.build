collectd_rig_dep = declare_dependency(
  link_with: static_library(
    'collectd_rig',
    'rig.cpp',
    dependencies: [collectd_dep, built_inspector_dep],
    override_options: unit_options,
  ),
  dependencies: collectd_dep,
)

test(
  'collectd',
  executable(
    'test-collectd',
    'database_test.cpp',
    'files_test.cpp',
    'jobs_test.cpp',
    'outputs_test.cpp',
    'streams_test.cpp',
    dependencies: [doctest_dep, collectd_rig_dep],
    override_options: unit_options,
  ),
  depends: inspector_program,
  timeout: 300,
)

# Apart, since the others fork, which a process with threads must not.
test(
  'committer',
  executable(
    'test-committer',
    'committer_test.cpp',
    dependencies: [doctest_dep, collectd_dep],
    override_options: unit_options,
  ),
)

executable(
  'bench-collect',
  '../../bench/collect.cpp',
  dependencies: collectd_rig_dep,
  link_depends: inspector_program,
  build_by_default: false,
)

test(
  'audit-shipping',
  executable(
    'test-audit-shipping',
    'audit_shipping_test.cpp',
    dependencies: [doctest_dep, collectd_dep],
    override_options: unit_options,
  ),
)
