test(
  'spawnd',
  executable(
    'test-spawnd',
    'cgroup_test.cpp',
    'rotation_test.cpp',
    cgroup_sources,
    usage_source,
    launch_sources,
    dependencies: [doctest_dep, service_dep, fmt_dep],
    override_options: unit_options,
  ),
)

test(
  'spawnd-jobs',
  executable(
    'test-spawnd-jobs',
    'job_test.cpp',
    'pool_test.cpp',
    'stand_ins.cpp',
    job_sources,
    launch_sources,
    dependencies: [doctest_dep, service_dep, fmt_dep],
    override_options: unit_options,
  ),
)
