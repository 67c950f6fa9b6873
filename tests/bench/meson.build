probe = executable('probe', 'probe.c', unthreaded, dependencies: endpoint_dep, export_dynamic: true)
