# For each script, its tests: a name, and the arguments.
middleware = {
  'utilities.sh': {
    'ibv-devices': 'devices',
    'ibv-asyncwatch': 'asyncwatch',
    'pingpong-rc': 'pingpong rc -s 100000',
    'pingpong-rc-wr-api': 'pingpong rc -N',
    'pingpong-rc-gid': 'pingpong rc -g 0',
    'pingpong-rc-timestamps': 'pingpong rc -t',
    'pingpong-uc': 'pingpong uc -s 100000',
    'pingpong-uc-events': 'pingpong uc -e -g 0',
    'pingpong-ud': 'pingpong ud -s 4096',
    'pingpong-ud-events': 'pingpong ud -e -g 0',
    'pingpong-srq': 'pingpong srq',
    'pingpong-srq-events': 'pingpong srq -e',
    'rdma-server': 'rdma_server',
    'rdma-xserver': 'rdma_xserver',
    'rping-ipv6': 'rping fd00::10.0.0.1',
    'rping-own-qp': 'rping 10.0.0.1 -q',
    'ucmatose': 'ucmatose',
    'ucmatose-migrating': 'ucmatose -m -t 8 -a 16',
    'ucmatose-by-gid': 'ucmatose_by_gid',
    'udaddy': 'udaddy',
    'mckey': 'mckey',
    'cmtime': 'cmtime',
    'rstream': 'rsocket rstream',
    'rstream-blocking': 'rsocket rstream -T b',
    'riostream': 'rsocket riostream',
    'rcopy': 'rcopy',
    'udpong': 'udpong',
  },
  'benchmarks.sh': {
    'perftest-rc-events': 'perftest 400 RC ib_send_lat -e',
    'perftest-rc-events-bw': 'perftest 200 RC ib_send_bw -e',
    'perftest-rc-srq': 'perftest 800 RC ib_send_bw --use-srq -q 4',
    'perftest-rc-send-both-ways': 'perftest 400 RC ib_send_bw -b',
    'perftest-rc-write-both-ways': 'perftest 400 RC ib_write_bw -b -s 1048576',
    'perftest-rc-read-both-ways': 'perftest 400 RC ib_read_bw -b -s 1048576',
    'perftest-rc-atomic-both-ways': 'perftest 400 RC ib_atomic_bw -b -A CMP_AND_SWAP',
    'perftest-rc-1000-qps': 'many_qps',
    'perftest-rc-cm': 'perftest 1600 RC ib_send_bw -R -q 8',
    'perftest-rc-inline': 'perftest 400 RC ib_send_lat -s 256 -I 256',
    'perftest-uc-send': 'perftest 200 UC ib_send_bw',
    'perftest-uc-write-both-ways': 'perftest 400 UC ib_write_bw -b',
    'perftest-uc-events': 'perftest 400 UC ib_send_lat -e',
    'perftest-uc-inline': 'perftest 400 UC ib_write_lat -s 256 -I 256',
    'perftest-ud-send': 'perftest 200 UD ib_send_bw',
    'perftest-ud-both-ways': 'perftest 400 UD ib_send_bw -b',
    'perftest-ud-events': 'perftest 400 UD ib_send_lat -e',
    'perftest-ud-srq': 'perftest 200 UD ib_send_bw --use-srq',
    'perftest-ud-cm': 'perftest 400 UD ib_send_lat -R',
    'perftest-ud-inline': 'perftest 400 UD ib_send_lat -s 256 -I 256',
    'perftest-large-writes': 'large_writes_take_one_path',
    'qperf-rc': 'qperf RC rc_bw rc_bi_bw rc_lat',
    'qperf-rc-cm': 'qperf RC -cm1 rc_lat rc_rdma_write_bw',
    'qperf-rc-read': 'qperf RC rc_rdma_read_bw rc_rdma_read_lat',
    'qperf-rc-write': 'qperf RC rc_rdma_write_bw rc_rdma_write_lat rc_rdma_write_poll_lat',
    'qperf-rc-atomic': 'qperf RC rc_compare_swap_mr rc_fetch_add_mr ver_rc_compare_swap ver_rc_fetch_add',
    'qperf-uc': 'qperf UC uc_bw uc_bi_bw uc_lat',
    'qperf-uc-write': 'qperf UC uc_rdma_write_bw uc_rdma_write_lat uc_rdma_write_poll_lat',
    'qperf-ud': 'qperf UD ud_bw ud_bi_bw ud_lat',
    'fio-write': 'fio write',
    'fio-read': 'fio read',
    'fio-send': 'fio send',
  },
  'stacks.sh': {
    'ucx-rc-tag': 'ucx rc tag_lat 8',
    'ucx-rc-tag-large': 'ucx rc tag_bw 1048576',
    'ucx-rc-put': 'ucx rc ucp_put_bw 65536',
    'ucx-rc-get': 'ucx rc ucp_get 65536',
    'ucx-rc-atomic': 'ucx rc ucp_fadd 8',
    'ucx-ud-tag': 'ucx ud tag_lat 8',
    'ucx-ud-tag-large': 'ucx ud tag_bw 262144',
    'libfabric-msg': 'libfabric RC verbs msg 65536',
    'libfabric-dgram': 'libfabric UD verbs dgram 1024',
    'libfabric-rxm': 'libfabric RC verbs;ofi_rxm rdm 64',
    'libfabric-rxm-large': 'libfabric RC verbs;ofi_rxm rdm 1048576',
    'mpi-ucx': 'mpi_over_ucx',
    'mpi-openib': 'mpi_over_openib',
    'mpi-libfabric': 'mpi_over_libfabric',
  },
}

in_own_network = [files('../support/in-own-network'), '10.0.0.1']

# Most of these spin in two processes, so they take turns.
foreach script, cases : middleware
  foreach name, arguments : cases
    test(
      'middleware-' + name,
      with_fabric,
      args: in_own_network + [meson.current_source_dir() / script] + arguments.split(),
      suite: 'middleware',
      is_parallel: false,
      kwargs: fabric_test,
    )
  endforeach
endforeach

middleware_test = fabric_test + {'suite': 'middleware', 'is_parallel': false, 'timeout': 600}
test('middleware-pyverbs', with_fabric, args: in_own_network + [meson.current_source_dir() / 'pyverbs.sh'], kwargs: middleware_test)
test('middleware-newest-rdma-core', with_fabric, args: meson.current_source_dir() / 'newest.sh', kwargs: middleware_test)
