name: explorable
display_name: explorable
contributions:
  commands:
    - id: explorable.workbench
      title: Workbench
      python_name: explorable_napari.contributions:workbench
    - id: explorable.history
      title: History
      python_name: explorable_napari.contributions:history
    - id: explorable.reader
      title: Open a session, DICOM or a clip
      python_name: explorable_napari.contributions:reader
    - id: explorable.write
      title: Export with its label, on record
      python_name: explorable_napari.contributions:write
    - id: explorable.sample_clip
      title: A plate in a clip
      python_name: explorable_napari.contributions:sample_clip
    - id: explorable.sample_ct
      title: A CT slice
      python_name: explorable_napari.contributions:sample_ct
  widgets:
    - command: explorable.workbench
      display_name: Workbench
      default_dock_area: right
    - command: explorable.history
      display_name: History
      default_dock_area: left
  readers:
    - command: explorable.reader
      accepts_directories: true
      filename_patterns:
        - "*.xsr"
        - "*.dcm"
        - "*.dicom"
        - "*.ima"
        - "*DICOMDIR"
        - "*.mp4"
        - "*.m4v"
        - "*.mov"
        - "*.mkv"
        - "*.webm"
        - "*.avi"
        - "*.asf"
        - "*.wmv"
        - "*.flv"
        - "*.dav"
        - "*.mpg"
        - "*.ts"
        - "*.mts"
        - "*.264"
        - "*.h264"
        - "*.265"
        - "*.h265"
        - "*.hevc"
  writers:
    - command: explorable.write
      display_name: labelled and on record
      layer_types: [image]
      filename_extensions: [.png, .tif, .tiff, .dcm]
  sample_data:
    - command: explorable.sample_clip
      key: plate
      display_name: A plate in a clip
    - command: explorable.sample_ct
      key: ct
      display_name: A CT slice
