foreach name : ['counters', 'why']
  program = executable(name, name + '.c', dependencies: scene_dep)
  test('evidence-' + name, with_fabric, args: ['hfi1u-run', program], kwargs: fabric_test)
endforeach
