test(
  'broker',
  executable(
    'test-broker',
    'admission_test.cpp',
    'hints_test.cpp',
    'memory_test.cpp',
    'page_test.cpp',
    'request_test.cpp',
    'session_test.cpp',
    dependencies: [doctest_dep, broker_dep],
    override_options: unit_options,
  ),
)

# Apart, since brokerd's handlers have the names of the methods that the others send.
test(
  'broker-jobs',
  executable(
    'test-broker-jobs',
    'jobs_test.cpp',
    dependencies: [doctest_dep, broker_dep],
    override_options: unit_options,
  ),
)
