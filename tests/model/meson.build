test('model', executable('model-strictness', 'strictness.c', dependencies: [cmocka_dep, model_dep]))
