load_from:
  - python_module:
      module_name: contract_court.orchestration.definitions
      location_name: contract_court
