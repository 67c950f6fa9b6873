test('wire', executable('wire-packets', 'packets.c', dependencies: scene_dep))
