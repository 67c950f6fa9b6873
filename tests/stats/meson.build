test('stats-records', executable('records', 'records.c', dependencies: records_dep))
