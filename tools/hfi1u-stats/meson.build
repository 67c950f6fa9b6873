hfi1u_stats = executable(
  'hfi1u-stats',
  'json.c',
  'main.c',
  'prometheus.c',
  'report.c',
  'table.c',
  dependencies: [common_dep, control_dep, stats_dep, jansson_dep],
  install: true,
)
