test(
  'microvm',
  executable(
    'test-microvm',
    'channel_test.cpp',
    'inputs_test.cpp',
    input_files_source,
    dependencies: [doctest_dep, relay_dep],
    override_options: unit_options,
  ),
)
