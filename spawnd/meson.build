executable(
  'cordon-spawnd',
  'cgroup.cpp',
  'deposit.cpp',
  'gauges.cpp',
  'job.cpp',
  'main.cpp',
  'policy.cpp',
  'pool.cpp',
  'process.cpp',
  'scope.cpp',
  'template.cpp',
  'template_root.cpp',
  'worker.cpp',
  dependencies: [loop_dep, fmt_dep],
  install: true,
  install_dir: libexec_dir,
)

executable(
  'cordon-read-policy',
  'unprivileged/read_policy.cpp',
  dependencies: policy_dep,
  install: true,
  install_dir: libexec_dir,
)
