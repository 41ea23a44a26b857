test(
  'microvm',
  executable(
    'test-microvm',
    'channel_test.cpp',
    dependencies: [doctest_dep, relay_dep],
    override_options: unit_options,
  ),
)
