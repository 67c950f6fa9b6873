cm_rig_dep = declare_dependency(
  dependencies: cm_dep,
  link_with: static_library('cm-rig', 'rig.c', dependencies: cm_dep),
)

test('cm-protocol', executable('cm-protocol', 'protocol.c', dependencies: [cm_rig_dep, cmocka_dep]))
test('cm-fuzz', executable('cm-fuzz', 'fuzz.c', dependencies: cm_rig_dep))

cm_ends_needs = [base_dep, cmocka_dep, ibverbs_dep, rdmacm_dep]
cm_ends_dep = declare_dependency(
  include_directories: '.',
  dependencies: cm_ends_needs,
  link_with: static_library('cm-ends', 'ends.c', dependencies: cm_ends_needs),
)
cm_library = executable('cm-library', 'library.c', dependencies: cm_ends_dep)
cm_cycles = executable('cm-cycles', 'cycles.c', dependencies: cm_ends_dep)
