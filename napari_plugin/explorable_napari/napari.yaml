name: explorable
display_name: explorable
contributions:
  commands:
    - id: explorable.workbench
      title: Workbench
      python_name: explorable_napari.workbench:Workbench
  widgets:
    - command: explorable.workbench
      display_name: Workbench
