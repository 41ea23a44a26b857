# All but the socket, so that tests can link it.
bucket_libraries = [
  base_dep,
  curl_dep,
  fmt_dep,
  sha256_dep,
  threads_dep,
  dependency('pugixml', include_type: 'system'),
]
bucket_dep = declare_dependency(
  link_with: static_library(
    'bucket',
    'credentials.cpp',
    'documents.cpp',
    'faults.cpp',
    'http.cpp',
    's3.cpp',
    'slurm.cpp',
    dependencies: bucket_libraries,
  ),
  dependencies: bucket_libraries,
)

executable(
  'cordon-bucketd',
  'main.cpp',
  dependencies: [bucket_dep, loop_dep, policy_dep],
  install: true,
  install_dir: libexec_dir,
)
