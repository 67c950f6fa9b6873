cm_rig_dep = declare_dependency(
  dependencies: cm_dep,
  link_with: static_library('cm-rig', 'rig.c', dependencies: cm_dep),
)

test('cm-protocol', executable('cm-protocol', 'protocol.c', dependencies: [cm_rig_dep, cmocka_dep]))
test('cm-fuzz', executable('cm-fuzz', 'fuzz.c', dependencies: cm_rig_dep))
