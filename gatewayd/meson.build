subdir('access')

# What reads a client's bytes, apart from the sockets, so that tests can link it.
gateway_parsers_libraries = [http_reader_dep, mcp_dep]
gateway_parsers_dep = declare_dependency(
  link_with: static_library(
    'gateway_parsers',
    'files/attachment.cpp',
    'http/message.cpp',
    'http/ranges.cpp',
    'http/transaction.cpp',
    'librechat/ids.cpp',
    'librechat/multipart.cpp',
    'links.cpp',
    'mcp/mirrors.cpp',
    'site.cpp',
    dependencies: gateway_parsers_libraries,
  ),
  dependencies: gateway_parsers_libraries,
)

executable(
  'cordon-gatewayd',
  'callers.cpp',
  'files/download.cpp',
  'files/file_sink.cpp',
  'files/upload_page.cpp',
  'files/uploads.cpp',
  'gateway.cpp',
  'health.cpp',
  'http/connection.cpp',
  'http/listeners.cpp',
  'http/server.cpp',
  'http/stream.cpp',
  'json_body.cpp',
  'librechat/code_api.cpp',
  'librechat/exec.cpp',
  'librechat/exec_answer.cpp',
  'librechat/notes.cpp',
  'librechat/upload.cpp',
  'main.cpp',
  'mcp/endpoint.cpp',
  'mcp/link_tools.cpp',
  'metrics.cpp',
  'visit.cpp',
  dependencies: [
    access_dep,
    background_dep,
    gateway_parsers_dep,
    sha256_dep,
    dependency('libssl', include_type: 'system'),
  ],
  install: true,
  install_dir: libexec_dir,
)
