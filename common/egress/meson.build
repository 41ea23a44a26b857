# The meaning of the policy's egress settings, for egressd and `cordon policy check`.
re2_dep = dependency('re2', include_type: 'system')
idn2_dep = dependency('libidn2', include_type: 'system')
egress_rules_dep = declare_dependency(
  link_with: static_library(
    'egress_rules',
    'address.cpp',
    'operation.cpp',
    'origin.cpp',
    'rules.cpp',
    dependencies: [policy_dep, idn2_dep, re2_dep],
  ),
  dependencies: policy_dep,
)
