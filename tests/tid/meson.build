test('tid', executable('tid-transfers', 'transfers.c', dependencies: scene_dep))
