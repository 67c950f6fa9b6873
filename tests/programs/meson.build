# Both programs use stock libibverbs alone, so they run on any device.
endpoint_dep = declare_dependency(
  include_directories: '.',
  dependencies: [base_dep, ibverbs_dep],
  link_with: static_library('endpoint', 'endpoint.c', dependencies: [base_dep, ibverbs_dep]),
)

check_data = executable(
  'check-data',
  'data/initiator.c',
  'data/main.c',
  'data/options.c',
  'data/roles.c',
  'data/step.c',
  'data/target.c',
  dependencies: [common_dep, endpoint_dep, threads_dep],
)

steady = executable('steady', 'steady.c', dependencies: endpoint_dep, export_dynamic: true)
