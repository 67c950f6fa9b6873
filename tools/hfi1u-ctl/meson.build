hfi1u_ctl = executable(
  'hfi1u-ctl',
  'fault.c',
  'main.c',
  'status.c',
  'stop.c',
  dependencies: [attach_dep, common_dep, fault_dep],
  install: true,
)
