# A target is NAME.cpp, with libFuzzer's entry point, and first inputs in seeds/NAME/.
# tools/fuzz links it with libFuzzer. Any other build makes it a test, with driver.cpp.
backup_folder_dep = declare_dependency(
  sources: files('../../cli/admin/backup_folder.cpp'),
  dependencies: sha256_dep,
)

fuzz_targets = {
  'admin_file': [backup_folder_dep, principal_dep, service_dep],
  'bucket_answer': [bucket_dep],
  'bucket_object': [collectd_dep],
  'daemon_message': [base_dep],
  'file_name': [file_name_dep],
  'gateway_request': [gateway_parsers_dep],
  'guest_channel': [relay_dep],
  'inspection': [examine_dep, shipped_rules_dep],
  'mcp_request': [mcp_dep],
  'multipart': [gateway_parsers_dep],
  'proxy_request': [egress_parsers_dep],
  'short_text': [broker_dep, collectd_dep, gateway_parsers_dep],
  'tls_hello': [egress_parsers_dep],
  'token': [access_dep],
}

if get_option('libfuzzer')
  engine_dep = declare_dependency(link_args: '-fsanitize=fuzzer')
else
  engine_dep = declare_dependency(
    link_whole: static_library('fuzz_driver', 'driver.cpp', override_options: unit_options),
  )
endif

foreach name, dependencies : fuzz_targets
  target = executable(
    'fuzz-' + name,
    name + '.cpp',
    dependencies: [dependencies, engine_dep],
    override_options: get_option('libfuzzer') ? [] : unit_options,
  )
  if not get_option('libfuzzer')
    test('fuzz-' + name, target, args: meson.current_source_dir() / 'seeds' / name, timeout: 120)
  endif
endforeach
