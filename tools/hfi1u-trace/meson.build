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

install_man('../../docs/man/hfi1u-trace.1')
install_data(
  '../../completions/hfi1u-trace',
  install_dir: get_option('datadir') / 'bash-completion' / 'completions',
)
