probe = executable('probe', 'probe.c', dependencies: endpoint_dep, export_dynamic: true)
