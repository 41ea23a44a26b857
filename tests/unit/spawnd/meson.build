test(
  'spawnd',
  executable(
    'test-spawnd',
    'rotation_test.cpp',
    dependencies: doctest_dep,
    override_options: unit_options,
  ),
)
