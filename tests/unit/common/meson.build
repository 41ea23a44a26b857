test(
  'common',
  executable(
    'test-common',
    'message_test.cpp',
    'policy_test.cpp',
    dependencies: [doctest_dep, service_dep],
    override_options: unit_options,
  ),
)
