hfi1u_trace = executable(
  'hfi1u-trace',
  'ctf.c',
  'filter.c',
  'json.c',
  'main.c',
  'output.c',
  'pcap.c',
  'perfetto.c',
  'switches.c',
  dependencies: [common_dep, control_dep, trace_dep, jansson_dep, dependency('libpcap')],
  install: true,
)
