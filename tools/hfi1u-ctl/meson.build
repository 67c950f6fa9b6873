hfi1u_ctl = executable(
  'hfi1u-ctl',
  'main.c',
  'status.c',
  'stop.c',
  dependencies: [attach_dep, common_dep],
  install: true,
)
