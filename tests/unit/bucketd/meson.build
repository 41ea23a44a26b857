test(
  'bucketd',
  executable(
    'test-bucketd',
    'credentials_test.cpp',
    's3_test.cpp',
    'slurm_test.cpp',
    dependencies: [bucket_dep, doctest_dep, service_dep, sodium_dep],
    override_options: unit_options,
  ),
)
