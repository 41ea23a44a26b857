inspector_client_dep = declare_dependency(dependencies: [file_name_dep, service_dep])
