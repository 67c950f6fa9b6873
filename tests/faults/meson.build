test('fault-spec', executable('spec', 'spec.c', dependencies: [cmocka_dep, fault_dep]))
