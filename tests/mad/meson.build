foreach name : ['fuzz', 'performance', 'subnet']
  test('mad-' + name, executable('mad-' + name, name + '.c', dependencies: [cmocka_dep, mad_dep]))
endforeach
