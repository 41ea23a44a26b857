executable(
  'cordon-egressd',
  'main.cpp',
  dependencies: service_dep,
  install: true,
  install_dir: libexec_dir,
)
